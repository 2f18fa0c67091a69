#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/convolve.hpp>
#include <graft/ops/detail/point_sampler.hpp>
#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/detail/type_history.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace graft::ops {

struct col2im {
  static constexpr auto signature =
      standard("Col2Im")
          .since(18)
          .inputs(port("input", "T"), port("image_shape", types::int64), port("block_shape", types::int64))
          .outputs(port("output", "T"))
          .types(type_variable("T", types::numbers | types::boolean))
          .attributes(per_axis_attribute("dilations", 1), per_axis_attribute("pads", 0),
                      per_axis_attribute("strides", 1));

  static void infer(const node_inference& op) {
    const symbolic_shape& x = op.shape(0, 3);
    detail::expect_shape(op, 2, op.shape(1, 1));
    const std::optional<symbolic_shape> image = op.input(1).followed();
    if (!image) return;
    symbolic_shape& y = detail::set_shape(op.output(), {x[0], dim{}});
    for (const dim& size : *image) {
      require(!size.is_number() || size.number() >= 0, "image_shape is ", *image,
              ", which has a negative entry");
      y.push_back(size);
    }
    const std::optional<ints> block = op.input(2).integers();
    if (!block) return;
    const symbolic_shape stops = detail::window_of<col2im>(op.attributes()).output_shape(y, 1, *block);
    y[1] = detail::equal_part(x[1], to_int(element_count(*block)), "rows", "elements of a block");
    detail::expect_shape(op, 0, {x[0], x[1], product(std::span{stops}.subspan(2))});
  }

  static void compute(const node_call& op) {
    const ints block = op.input(2).to_vector<std::int64_t>();
    const extents image = op.output_shape();
    const auto sliding = detail::window_of<col2im>(op.attributes());
    const extents stops = to_extents(sliding.output_shape(to_symbolic(image), 1, block)).value_or(image);
    const detail::placed_window window = sliding.place(block, image, stops);
    if (is_float(op.output_type())) {
      add_blocks<double>(op, window);
    } else {
      add_blocks<std::uint64_t>(op, window);
    }
  }

 private:
  template <class T>
  static void add_blocks(const node_call& op, const detail::placed_window& window) {
    const std::span<const T> x = op.read<T>(0);
    const std::span<T> y = op.write<T>();
    std::fill(y.begin(), y.end(), T{0});
    const std::size_t width = window.positions();
    const std::vector<detail::window_run> runs = window.runs(0, width);
    for (std::size_t plane = 0; plane * window.image_size() < y.size(); ++plane) {
      detail::col2im(runs, window.step(), &x[plane * window.taps() * width], width,
                     &y[plane * window.image_size()]);
    }
  }
};

struct deform_conv {
  static constexpr auto signature =
      standard("DeformConv")
          .since(19)
          .inputs(port("X", "T"), port("W", "T"), port("offset", "T"), port("B", "T").optional(),
                  port("mask", "T").optional())
          .outputs(port("Y", "T"))
          .types(detail::any_float(22))
          .attributes(detail::dilations_attribute, attribute<std::int64_t>("group", 1),
                      optional_attribute<ints>("kernel_shape").implied(implied_by::kernel),
                      attribute<std::int64_t>("offset_group", 1), detail::pads_attribute,
                      detail::strides_attribute);

  static void infer(inference<deform_conv> op) {
    detail::infer_convolution(op, 1, 3, detail::window_of<deform_conv>(op.attributes()), op[attr<"group">],
                              op[attr<"kernel_shape">]);
    static_cast<void>(
        detail::equal_part(op.shape(0)[1], op[attr<"offset_group">], "channels", "offset groups"));
    symbolic_shape per_tap = op.output().shape.value_or(op.shape(0));
    per_tap[1] = product(std::span{op.shape(1)}.subspan(2)) * op[attr<"offset_group">];
    detail::expect_shape(op, 4, per_tap);
    per_tap[1] = per_tap[1] * (per_tap.size() - 2);
    detail::expect_shape(op, 2, per_tap);
  }

  static void compute(call<deform_conv> op) {
    const detail::convolution_layout of{detail::window_of<deform_conv>(op.attributes()), op[attr<"group">],
                                        op.shape(0), op.shape(1), op.output_shape()};
    const std::span<const double> x = op.read<double>(0);
    const std::span<const double> w = op.read<double>(1);
    const std::span<const double> offsets = op.read<double>(2);
    const std::span<const double> mask = op.read<double>(4);
    const std::span<double> y = op.write<double>();
    const std::size_t rank = of.window.axes.size();
    const std::size_t taps = of.window.taps();
    const std::size_t positions = of.window.positions();
    const std::size_t image_size = of.window.image_size();
    const std::size_t offset_groups = to_size(op[attr<"offset_group">]);
    const std::size_t sharing = to_size(op.shape(0)[1]) / offset_groups;
    const std::size_t depth = of.image_channels * taps;
    detail::point_sampler point{std::span{op.shape(0)}.subspan(2), detail::interpolation::linear,
                                detail::outside_mode::zeros};
    std::vector<double> column(of.groups * depth);
    for (std::size_t p = 0; p < of.batch * positions; ++p) {
      const std::size_t n = p / positions;
      for (std::size_t k = 0; sharing > 0 && k < offset_groups * taps; ++k) {
        const std::size_t field = n * offset_groups * taps + k;
        point.move_to([&](std::size_t axis) {
          return coordinate(of.window, axis, p, k) +
                 offsets[(field * rank + axis) * positions + p % positions];
        });
        const double weight = mask.empty() ? 1 : mask[field * positions + p % positions];
        for (std::size_t c = k / taps * sharing; c < (k / taps + 1) * sharing; ++c)
          column[c * taps + k % taps] =
              weight * point.sample(x.data() + (n * offset_groups * sharing + c) * image_size);
      }
      for (std::size_t g = 0; g < of.groups; ++g) {
        detail::multiply_matrices<double>(
            of.output_channels, 1, depth, {w.data() + g * of.output_channels * depth, depth},
            {column.data() + g * depth, 1},
            &y[(n * of.groups + g) * of.output_channels * positions + p % positions], positions,
            op.host().pool());
      }
    }
    detail::add_channel_bias(y, positions, op.read<double>(3));
  }

 private:
  /// Where a tap would be without its offset.
  static double coordinate(const detail::placed_window& window, std::size_t axis, std::size_t position,
                           std::size_t tap) {
    for (std::size_t inner = axis + 1; inner < window.axes.size(); ++inner) {
      position /= to_size(window.axes[inner].positions);
      tap /= to_size(window.axes[inner].taps);
    }
    const detail::window_axis& a = window.axes[axis];
    return static_cast<double>(to_int(position) % a.positions * a.stride + to_int(tap) % a.taps * a.dilation -
                               a.before);
  }
};

struct causal_conv_with_state {
  static constexpr auto signature =
      standard("CausalConvWithState")
          .since(27)
          .inputs(port("input", "T"), port("weight", "T"), port("bias", "T").optional(),
                  port("past_state", "T").optional())
          .outputs(port("output", "T"), port("present_state", "T"))
          .types(type_variable("T", types::floats - types::float64))
          .attributes(attribute<std::string>("activation", "none").among("none|silu|swish"),
                      attribute<std::int64_t>("dilation", 1).since(29));

  static void infer(inference<causal_conv_with_state> op) {
    const symbolic_shape& x = op.shape(0, 3);
    const dim& taps = op.shape(1, 3)[2];
    require(!same(taps, 0), "the weights are empty");
    detail::expect_shape(op, 1, {x[1], 1, taps});
    detail::expect_shape(op, 2, {x[1]});
    const std::int64_t dilation = op[attr<"dilation">];
    require(dilation > 0, "dilation must be positive, but is ", dilation);
    detail::expect_shape(
        op, 3, detail::set_shape(op.output(1), {x[0], x[1], detail::extent_product(taps - 1, dilation)}));
    op.output().shape = x;
  }

  static void compute(call<causal_conv_with_state> op) {
    const std::span<const float> x = op.read<float>(0);
    const std::span<const float> w = op.read<float>(1);
    const std::span<const float> bias = op.read<float>(2);
    const std::span<const float> past = op.read<float>(3);
    const std::span<float> y = op.write<float>();
    const std::span<float> present = op.write<float>(1);
    const axis_split channels = split_at(op.shape(0), 1);
    const std::size_t length = channels.inner;
    const std::size_t taps = to_size(op.shape(1)[2]);
    const std::size_t dilation = to_size(op[attr<"dilation">]);
    const std::size_t kept = (taps - 1) * dilation;
    const bool gated = op[attr<"activation">] != "none";
    for (std::size_t line = 0; line < channels.outer * channels.extent; ++line) {
      const std::size_t c = line % channels.extent;
      const auto joined = [&](std::size_t i) {
        return i >= kept ? x[line * length + i - kept] : past.empty() ? 0 : past[line * kept + i];
      };
      for (std::size_t t = 0; t < length; ++t) {
        float sum = bias.empty() ? 0 : bias[c];
        for (std::size_t tap = 0; tap < taps; ++tap) sum += w[c * taps + tap] * joined(t + tap * dilation);
        y[line * length + t] = gated ? sum / (1 + std::exp(-sum)) : sum;
      }
      for (std::size_t i = 0; i < kept; ++i) present[line * kept + i] = joined(length + i);
    }
  }
};

using convolution_variants_family = family<col2im, deform_conv, causal_conv_with_state>;

}  // namespace graft::ops
