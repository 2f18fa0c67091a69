#pragma once

#include <graft/ops/detail/channels_last.hpp>
#include <graft/ops/detail/linear_quantization.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/ops/reduction.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Reductions in the form that their kernels want, and means and pools of 8-bit codes.
namespace graft::ops {
namespace detail {

enum class statistic : std::uint8_t { sum, mean, least, greatest };

/// Neighbouring axes that are reduced.
struct axis_run {
  std::int64_t first;
  std::int64_t last;
  bool keepdims;

  [[nodiscard, gnu::noinline]] symbolic_shape reduced(const symbolic_shape& shape) const {
    require(first >= 0 && first <= last && to_size(last) < shape.size(), "the shape ", shape,
            " has no axes from ", first, " to ", last);
    std::vector<std::size_t> axes;
    for (std::int64_t axis = first; axis <= last; ++axis) axes.push_back(to_size(axis));
    return reduced_shape(shape, axes, keepdims);
  }

  [[nodiscard]] axis_split split(std::span<const std::int64_t> shape) const {
    return {element_count(shape.first(to_size(first))),
            element_count(shape.subspan(to_size(first), to_size(last + 1 - first))),
            element_count(shape.subspan(to_size(last + 1)))};
  }
};

constexpr auto over_axis_run(auto signature) {
  return signature.attributes(required_attribute<std::int64_t>("first_axis"),
                              required_attribute<std::int64_t>("last_axis"),
                              attribute<bool>("keepdims", true));
}

template <class Op>
axis_run axis_run_of(std::span<const attribute_value> slots) {
  return {read_attribute<Op, "first_axis">(slots), read_attribute<Op, "last_axis">(slots),
          read_attribute<Op, "keepdims">(slots)};
}

/// The operator between a DequantizeLinear and a QuantizeLinear, each with a single scale.
constexpr auto between_quantizers(std::string_view name) {
  return internal(name)
      .inputs(port("x", "T"), port("x_scale", types::float32), port("x_zero_point", "T"),
              port("y_scale", types::float32), port("y_zero_point", "U"))
      .outputs(port("y", "U"))
      .types(type_variable("T", types::bytes), type_variable("U", types::bytes));
}

inline void expect_single_scales(const node_inference& op) {
  for (std::size_t i = 1; i <= 4; ++i) expect_one_element(op, i);
}

/// Writes the code of each mean, given its sum of input codes less their zero point.
inline void write_means(const node_call& op, std::span<const double> sums, std::span<const double> counts) {
  const code_range range{op.output_type()};
  const float x_scale = op.read<float>(1)[0];
  const float y_scale = op.read<float>(3)[0];
  const double zero_point = op.read<double>(4)[0];
  const std::span<std::int32_t> y = op.write<std::int32_t>();
  for (std::size_t i = 0; i < y.size(); ++i) {
    const float mean =
        static_cast<float>(sums[i]) * (x_scale / static_cast<float>(counts[i % counts.size()]));
    y[i] = range.code_of(mean / y_scale, zero_point);
  }
}

}  // namespace detail

/// A reduction of the axes from `first_axis` to `last_axis`. The `statistic` is "sum", "mean", "min" or
/// "max".
struct reduce_axes {
  static constexpr auto signature =
      detail::over_axis_run(internal("ReduceAxes"))
          .inputs(port("x", types::float32))
          .outputs(port("y", types::float32))
          .attributes(attribute<std::string>("statistic", "sum").among("sum|mean|min|max"));

  static detail::statistic statistic_of(std::span<const attribute_value> slots) {
    return read_word<detail::statistic, reduce_axes, "statistic">(slots);
  }

  static void infer(const node_inference& op) {
    static_cast<void>(statistic_of(op.attributes()));
    op.output().shape = detail::axis_run_of<reduce_axes>(op.attributes()).reduced(op.shape(0));
  }

  static void compute(const node_call& op) {
    const detail::axis_run axes = detail::axis_run_of<reduce_axes>(op.attributes());
    extents kept = op.shape(0);
    std::fill(kept.begin() + axes.first, kept.begin() + axes.last + 1, 1);
    const detail::statistic wanted = statistic_of(op.attributes());
    const detail::fold_kind kind = wanted == detail::statistic::least      ? detail::fold_kind::least
                                   : wanted == detail::statistic::greatest ? detail::fold_kind::greatest
                                                                           : detail::fold_kind::sum;
    const std::size_t divisor = wanted == detail::statistic::mean ? axes.split(op.shape(0)).extent : 1;
    for (double& total : detail::fold_axes<float>(op, kept, kind)) total /= static_cast<double>(divisor);
  }
};

/// The mean of codes over the axes from `first_axis` to `last_axis`.
struct quantized_mean {
  static constexpr auto signature = detail::over_axis_run(detail::between_quantizers("QuantizedMean"));

  static void infer(const node_inference& op) {
    detail::expect_single_scales(op);
    op.output().shape = detail::axis_run_of<quantized_mean>(op.attributes()).reduced(op.shape(0));
  }

  static void compute(const node_call& op) {
    const axis_split along = detail::axis_run_of<quantized_mean>(op.attributes()).split(op.shape(0));
    const std::span<const double> x = op.read<double>(0);
    const double zero_point = op.read<double>(2)[0];
    std::vector<double> sums(along.outer * along.inner);
    for (std::size_t i = 0; i < x.size(); ++i)
      sums[i / along.inner / along.extent * along.inner + i % along.inner] += x[i] - zero_point;
    detail::write_means(op, sums, std::vector{static_cast<double>(along.extent)});
  }
};

/// AveragePool of codes, with the channels last.
struct quantized_average_pool {
  static constexpr auto signature =
      detail::between_quantizers("QuantizedAveragePool")
          .attributes(detail::auto_pad_attribute, attribute<bool>("ceil_mode", false),
                      detail::dilations_attribute, required_attribute<ints>("kernel_shape"),
                      detail::pads_attribute, detail::strides_attribute,
                      attribute<bool>("count_include_pad", false));

  static void infer(const node_inference& op) {
    detail::expect_single_scales(op);
    detail::infer_in_layout(op, true, [](const node_inference& first) {
      detail::infer_pooling(inference<quantized_average_pool>{first});
    });
  }

  static void compute(const node_call& node) {
    detail::compute_in_layout(node, true, [](const node_call& first) {
      const call<quantized_average_pool> op{first};
      const detail::placed_window window = detail::pooling_window(op);
      const double zero_point = op.read<double>(2)[0];
      const std::span<const double> written =
          detail::sum_windows(op, window, [=](double x) { return x - zero_point; });
      const std::vector<double> sums{written.begin(), written.end()};
      detail::write_means(op, sums, detail::taps_counted(window, op[attr<"count_include_pad">]));
    });
  }
};

using fused_reductions_family = family<reduce_axes, quantized_mean, quantized_average_pool>;

}  // namespace graft::ops
