#pragma once

#include <graft/ops/detail/channels_last.hpp>
#include <graft/ops/detail/disputed_values.hpp>
#include <graft/ops/detail/pool.hpp>
#include <graft/ops/detail/type_history.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace graft::ops {
namespace detail {

constexpr auto plain_pooling(std::string_view name) {
  return standard(name).inputs(port("X", "T")).outputs(port("Y", "T")).types(any_float(22));
}

constexpr auto window_pooling(std::string_view name, int ceil_mode_since, int dilations_since) {
  return plain_pooling(name).attributes(
      auto_pad_attribute, attribute<bool>("ceil_mode", false).since(ceil_mode_since),
      dilations_attribute.since(dilations_since), required_attribute<ints>("kernel_shape"), pads_attribute,
      strides_attribute);
}

template <class Op>
void infer_pooling(inference<Op> op) {
  const symbolic_shape& x = shape_of_least_rank(op, 0, 3);
  op.output().shape = window_of<Op>(op.attributes()).output_shape(x, x[1], op[attr<"kernel_shape">]);
}

template <class Op>
placed_window pooling_window(call<Op> op) {
  return window_of<Op>(op.attributes()).place(op[attr<"kernel_shape">], op.shape(0), op.output_shape());
}

template <class Op>
std::optional<dispute> disputed_pooling(inference<Op> op) {
  if constexpr (has_attribute<Op, "channels_last">) {
    if (op[attr<"channels_last">]) return std::nullopt;
  }
  return window_of<Op>(op.attributes()).disputed_padding(op.input(0), op[attr<"kernel_shape">]);
}

/// ONNX Runtime starts from the lowest finite number, and passes over NaN.
inline std::optional<dispute> disputed_maximum(const node_inference& op) {
  if (!holds_float(op, 0, [](double x) { return !is_finite(x); })) return std::nullopt;
  return dispute{"the maximum of numbers that are not finite"};
}

inline void infer_global_pooling(const node_inference& op) {
  const symbolic_shape& x = shape_of_least_rank(op, 0, 3);
  set_shape(op.output(), {x[0], x[1]}).resize(x.size(), 1);
}

/// Writes `reduce(plane)` for each channel of each image.
[[gnu::noinline]] inline void pool_planes(const node_call& op,
                                          function_ref<double(std::span<const double>)> reduce) {
  const std::span<const double> x = op.read<double>(0);
  const std::span<double> y = op.write<double>();
  require(!x.empty(), "an input of shape ", op.shape(0), " has nothing to pool");
  const std::size_t plane = x.size() / y.size();
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = reduce(x.subspan(i * plane, plane));
}

inline double norm_order(std::int64_t p) {
  require(p > 0, "p must be positive, but is ", p);
  return static_cast<double>(p);
}

}  // namespace detail

struct max_pool {
  static constexpr auto signature =
      detail::window_pooling("MaxPool", 10, 10)
          .outputs(port("Y", "T"), port("Indices", types::int64).optional().since(8))
          .types(detail::any_float(22).since(12, types::bytes))
          .attributes(attribute<bool>("storage_order", false).since(8), detail::channels_last_attribute);

  static void infer(inference<max_pool> op) {
    detail::with_channels_first(op, detail::infer_pooling<max_pool>);
    op.output(1).shape = op.output().shape;
  }

  static std::optional<dispute> disputed(inference<max_pool> op) {
    const std::optional<dispute> in_window = detail::disputed_pooling(op);
    return in_window ? in_window : detail::disputed_maximum(op);
  }

  static void compute(call<max_pool> op) { detail::with_channels_first(op, pool); }

 private:
  static void pool(call<max_pool> op) {
    const detail::placed_window window = detail::pooling_window(op);
    const auto indices = op.output_count() > 1 ? op.write<std::int64_t>(1) : std::span<std::int64_t>{};
    if (op.input(0).type() == element_type::float64) {
      detail::pool_maxima<double>(op, window, indices);
    } else {
      detail::pool_maxima<float>(op, window, indices);
    }
    if (!op[attr<"storage_order">]) return;
    for (std::int64_t& index : indices) index = column_major(window, index);
  }

  /// Reverses the spatial axes of an index. The planes keep their order.
  static std::int64_t column_major(const detail::placed_window& window, std::int64_t index) {
    std::int64_t reversed = 0;
    for (std::size_t axis = window.axes.size(); axis-- > 0;) {
      const std::int64_t extent = window.axes[axis].extent;
      reversed = reversed * extent + index % extent;
      index /= extent;
    }
    return index * to_int(window.image_size()) + reversed;
  }
};

struct average_pool {
  static constexpr auto signature =
      detail::window_pooling("AveragePool", 10, 19)
          .attributes(attribute<bool>("count_include_pad", false), detail::channels_last_attribute);

  static void infer(inference<average_pool> op) {
    detail::with_channels_first(op, detail::infer_pooling<average_pool>);
  }

  /// With `count_include_pad`, what does a window count where it reaches past the padding? In ceil mode ONNX
  /// counts that part and ONNX Runtime does not. Otherwise ONNX Runtime counts it until opset 19.
  static std::optional<dispute> disputed(inference<average_pool> op) {
    if (const std::optional<dispute> in_window = detail::disputed_pooling(op)) return in_window;
    const std::optional<symbolic_shape>& image = op.input(0).shape;
    const detail::sliding_window window = detail::window_of<average_pool>(op.attributes());
    const std::vector<detail::window_axis> axes = window.axes(op[attr<"kernel_shape">]);
    if (!op[attr<"count_include_pad">] || op[attr<"channels_last">] || window.pads_to_same() || !image ||
        image->size() != axes.size() + 2)
      return std::nullopt;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const detail::window_axis& a = axes[i];
      const dim& extent = (*image)[i + 2];
      if (!extent.is_number()) continue;
      const std::int64_t reach = (window.positions(a, extent).number() - 1) * a.stride + a.span();
      if (reach > a.before + extent.number() + a.after)
        return dispute{"a window that reaches past the padding", dispute::all_axes,
                       window.ceil_mode ? 0 : 19};
    }
    return std::nullopt;
  }

  static void compute(call<average_pool> node) {
    detail::with_channels_first(node, [](call<average_pool> op) {
      detail::pool_averages(op, detail::pooling_window(op), op[attr<"count_include_pad">]);
    });
  }
};

struct lp_pool {
  static constexpr auto signature =
      detail::window_pooling("LpPool", 18, 18).attributes(attribute<std::int64_t>("p", 2));

  static void infer(inference<lp_pool> op) {
    static_cast<void>(detail::norm_order(op[attr<"p">]));
    detail::infer_pooling(op);
  }

  static std::optional<dispute> disputed(inference<lp_pool> op) { return detail::disputed_pooling(op); }

  static void compute(call<lp_pool> op) {
    const double p = detail::norm_order(op[attr<"p">]);
    const auto power = [p](double x) { return std::pow(std::abs(x), p); };
    for (double& sum : detail::sum_windows(op, detail::pooling_window(op), power)) sum = std::pow(sum, 1 / p);
  }
};

struct global_average_pool {
  static constexpr auto signature =
      detail::plain_pooling("GlobalAveragePool").attributes(detail::channels_last_attribute);

  static void infer(inference<global_average_pool> op) {
    detail::with_channels_first(op, detail::infer_global_pooling);
  }
  static void compute(call<global_average_pool> op) { detail::with_channels_first(op, pool); }

 private:
  static void pool(const node_call& op) {
    detail::pool_planes(op, [](std::span<const double> plane) {
      double sum = 0;
      for (const double x : plane) sum += x;
      return sum / static_cast<double>(plane.size());
    });
  }
};

struct global_max_pool {
  static constexpr auto signature =
      detail::plain_pooling("GlobalMaxPool").attributes(detail::channels_last_attribute);

  static void infer(inference<global_max_pool> op) {
    detail::with_channels_first(op, detail::infer_global_pooling);
  }
  static std::optional<dispute> disputed(const node_inference& op) { return detail::disputed_maximum(op); }
  static void compute(call<global_max_pool> op) { detail::with_channels_first(op, pool); }

 private:
  static void pool(const node_call& op) {
    detail::pool_planes(op, [](std::span<const double> plane) {
      double best = plane[0];
      for (const double x : plane) best = is_nan(x) ? x : std::max(best, x);
      return best;
    });
  }
};

struct global_lp_pool {
  static constexpr auto signature =
      detail::plain_pooling("GlobalLpPool").attributes(attribute<std::int64_t>("p", 2));

  static void infer(inference<global_lp_pool> op) {
    static_cast<void>(detail::norm_order(op[attr<"p">]));
    detail::infer_global_pooling(op);
  }

  static void compute(call<global_lp_pool> op) {
    detail::pool_planes(op, [p = detail::norm_order(op[attr<"p">])](std::span<const double> plane) {
      double sum = 0;
      for (const double x : plane) sum += std::pow(std::abs(x), p);
      return std::pow(sum, 1 / p);
    });
  }
};

/// The indices count in the output, as those of MaxPool count in its input.
struct max_unpool {
  static constexpr auto signature =
      standard("MaxUnpool")
          .since(9)
          .inputs(port("X", "T1"), port("I", types::int64), port("output_shape", types::int64).optional())
          .outputs(port("output", "T1"))
          .types(detail::any_float(22, "T1"))
          .attributes(required_attribute<ints>("kernel_shape"), detail::pads_attribute,
                      detail::strides_attribute);

  static void infer(inference<max_unpool> op) {
    detail::expect_shape(op, 1, op.shape(0));
    symbolic_shape& y = op.output().shape.emplace(implied_shape(op.attributes(), op.shape(0)));
    if (!op.has_input(2)) return;
    detail::expect_shape(op, 2, {y.size()});
    y = op.input(2).followed().value_or(symbolic_shape(y.size()));
    for (const dim& extent : y) detail::checked_extent(extent);
  }

  static void compute(call<max_unpool> op) {
    const std::span<const double> x = op.read<double>(0);
    const std::span<const std::int64_t> indices = op.read<std::int64_t>(1);
    const std::span<double> y = op.write<double>();
    std::fill(y.begin(), y.end(), 0.0);
    for (std::size_t i = 0; i < x.size(); ++i) {
      require(indices[i] >= 0 && to_size(indices[i]) < y.size(), "the index ", indices[i],
              " is out of range for shape ", op.output_shape());
      y[to_size(indices[i])] = x[i];
    }
  }

 private:
  [[gnu::noinline]] static symbolic_shape implied_shape(std::span<const attribute_value> slots,
                                                        symbolic_shape shape) {
    const ints kernel = read_attribute<max_unpool, "kernel_shape">(slots);
    require(kernel.size() + 2 == shape.size(), "a kernel of shape ", kernel,
            " does not suit an input of shape ", shape);
    std::size_t axis = 2;
    for (const detail::window_axis& a : detail::window_of<max_unpool>(slots).axes(kernel)) {
      dim& extent = shape[axis++];
      extent = extent * a.stride + (a.taps - a.stride - a.before - a.after);
      require(!extent.is_number() || extent.number() >= 0, "the pads remove more than the whole output");
    }
    return shape;
  }
};

using pooling_family =
    family<max_pool, average_pool, lp_pool, global_average_pool, global_max_pool, global_lp_pool, max_unpool>;

}  // namespace graft::ops
