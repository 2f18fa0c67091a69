#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/channels_last.hpp>
#include <graft/ops/detail/convolve.hpp>
#include <graft/ops/detail/type_history.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace graft::ops {
namespace detail {
constexpr auto convolution_signature(std::string_view name) {
  return with_convolution_attributes(standard(name)
                                         .inputs(port("X", "T"), port("W", "T"), port("B", "T").optional())
                                         .outputs(port("Y", "T"))
                                         .types(any_float(22)));
}
}  // namespace detail

struct conv {
  static constexpr auto signature =
      detail::convolution_signature("Conv").attributes(detail::channels_last_attribute);

  static void infer(inference<conv> node) {
    detail::with_channels_first(node, [](inference<conv> op) {
      detail::infer_convolution(op, 1, 2, detail::window_of<conv>(op.attributes()), op[attr<"group">],
                                op[attr<"kernel_shape">]);
    });
  }

  static std::optional<dispute> disputed(inference<conv> op) { return detail::disputed_convolution(op, 1); }

  template <class T>
  static void compute(call<conv> node) {
    detail::with_channels_first(node, [](call<conv> op) {
      const detail::convolution_layout layout = layout_of(op);
      const std::span<T> y = op.write<T>();
      detail::convolve(layout, op.read<T>(0).data(), op.read<T>(1).data(), y.data(), op.host().pool());
      detail::add_channel_bias(y, layout.window.positions(), op.read<T>(2));
    });
  }

 private:
  [[gnu::noinline]] static detail::convolution_layout layout_of(call<conv> op) {
    return {detail::window_of<conv>(op.attributes()), op[attr<"group">], op.shape(0), op.shape(1),
            op.output_shape()};
  }
};

struct conv_transpose {
  static constexpr auto signature =
      detail::convolution_signature("ConvTranspose")
          .attributes(per_axis_attribute("output_padding", 0).implied(implied_by::spatial_axes),
                      optional_attribute<ints>("output_shape"), detail::channels_last_attribute);

  static void infer(inference<conv_transpose> op) {
    detail::with_channels_first(op, [](inference<conv_transpose> first) { infer_channels_first(first); });
  }

  /// ONNX Runtime does not pad by a negative amount to reach the input times the stride.
  static std::optional<dispute> disputed(inference<conv_transpose> op) {
    const auto window = detail::window_of<conv_transpose>(op.attributes());
    if (!window.pads_to_same() || !op[attr<"output_shape">].value_or(ints{}).empty()) return std::nullopt;
    const ints kernel =
        detail::kernel_extents(detail::shape_of_least_rank(op, 1, 3), op[attr<"kernel_shape">])
            .value_or(ints{});
    for (const detail::window_axis& a : window.axes(kernel)) {
      if (a.span() < a.stride) return dispute{"auto_pad with a kernel that is shorter than the stride", 2};
    }
    return std::nullopt;
  }

  template <class T>
  static void compute(call<conv_transpose> node) {
    detail::with_channels_first(node, [](call<conv_transpose> op) {
      const detail::convolution_layout layout =
          layout_of(op.attributes(), op.shape(0), op.shape(1), op.output_shape());
      const std::span<T> y = op.write<T>();
      std::fill(y.begin(), y.end(), T{0});
      if (op.input(0).size() > 0)
        detail::convolve_back(layout, op.read<T>(0).data(), op.read<T>(1).data(), y.data(), op.host().pool());
      detail::add_channel_bias(y, layout.window.image_size(), op.read<T>(2));
    });
  }

  /// That of the convolution from `y` to `x`, whose channels come first.
  [[gnu::noinline]] static detail::convolution_layout layout_of(std::span<const attribute_value> slots,
                                                                const extents& x, const extents& w,
                                                                const extents& y) {
    auto window = detail::window_of<conv_transpose>(slots);
    const detail::auto_pad mode = window.padding;
    const bool pads_follow = window.pads_to_same() ||
                             !read_attribute<conv_transpose, "output_shape">(slots).value_or(ints{}).empty();
    window.padding = detail::auto_pad::not_set;
    detail::convolution_layout layout{window, read_attribute<conv_transpose, "group">(slots), y, w, x};
    const ints extra = read_attribute<conv_transpose, "output_padding">(slots);
    for (std::size_t i = 0; i < layout.window.axes.size(); ++i) {
      detail::window_axis& a = layout.window.axes[i];
      const std::int64_t unpadded =
          checked_add(checked_multiply(a.positions - 1, a.stride), a.span() + (extra.empty() ? 0 : extra[i]));
      if (pads_follow) a.share_padding(unpadded - a.extent, mode);
    }
    return layout;
  }

 private:
  static void infer_channels_first(inference<conv_transpose> op) {
    const symbolic_shape& x = detail::shape_of_least_rank(op, 0, 3);
    const symbolic_shape& w = op.shape(1, x.size());
    require(!differ(x[1], w[0]), "the input has ", x[1], " channels, but weights of shape ", w, " take ",
            w[0]);
    static_cast<void>(detail::equal_part(w[0], op[attr<"group">], "input channels", "groups"));
    symbolic_shape& y = detail::set_shape(op.output(), {x[0], w[1] * op[attr<"group">]});
    y.resize(x.size());
    detail::expect_shape(op, 2, {y[1]});
    const std::optional<ints> kernel = detail::kernel_extents(w, op[attr<"kernel_shape">]);
    if (!kernel) return;

    const std::size_t rank = kernel->size();
    const auto window = detail::window_of<conv_transpose>(op.attributes());
    const std::vector<detail::window_axis> axes = window.axes(*kernel);
    const ints extra = op[attr<"output_padding">];
    ints wanted = op[attr<"output_shape">].value_or(ints{});
    if (wanted.size() == x.size()) wanted.erase(wanted.begin(), wanted.begin() + 2);
    for (std::size_t i = 0; i < rank; ++i) {
      const detail::window_axis& a = axes[i];
      const std::int64_t added = detail::sliding_window::entry("output_padding", extra, i, rank, 0);
      dim& extent = y[i + 2];
      if (!wanted.empty()) {
        extent = detail::sliding_window::entry("output_shape", wanted, i, rank, 1);
      } else {
        const std::int64_t border = a.span() - a.stride + added - a.before - a.after;
        extent = x[i + 2] * a.stride + (window.pads_to_same() ? 0 : border);
      }
      require(!extent.is_number() || extent.number() >= 0, "the pads ", window.pads,
              " remove more than the whole output");
    }
  }
};

using convolution_family = family<conv, conv_transpose>;

}  // namespace graft::ops
