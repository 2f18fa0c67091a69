#pragma once

#include <graft/ops/detail/linear_quantization.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

namespace graft::ops {

/// LayerNormalization of `x + addend` along the last axis, then QuantizeLinear if there is a `y_scale`.
/// Without `centres` it is RMSNormalization.
struct fused_norm {
  static constexpr auto signature =
      internal("FusedNorm")
          .inputs(port("x", types::float32), port("scale", types::float32),
                  port("bias", types::float32).optional(), port("addend", types::float32).optional(),
                  port("y_scale", types::float32).optional(), port("y_zero_point", types::bytes).optional())
          .outputs(port("y", types::float32 | types::bytes))
          .attributes(attribute<float>("epsilon", 1e-5F), attribute<bool>("centres", true))
          .traits(trait::row_wise);

  enum input : std::uint8_t { x, scale, bias, addend, y_scale, y_zero_point };

  static void infer(const node_inference& op) {
    const symbolic_shape& shape = detail::shape_of_least_rank(op, x, 1);
    detail::expect_shape(op, scale, {shape.back()});
    detail::expect_shape(op, bias, {shape.back()});
    detail::expect_shape(op, addend, shape);
    detail::expect_one_element(op, y_scale);
    detail::expect_one_element(op, y_zero_point);
    require(op.has_input(y_scale) == op.has_input(y_zero_point), "y_scale and y_zero_point go together");
    op.output() = {op.has_input(y_scale) ? op.input(y_zero_point).type : element_type::float32, shape};
  }

  static void compute(call<fused_norm> op) {
    const std::span<float> y = op.write<float>();
    std::ranges::copy(op.read<float>(x), y.begin());
    const std::span<const float> more = op.read<float>(addend);
    for (std::size_t i = 0; i < more.size(); ++i) y[i] += more[i];

    const std::span<const float> scales = op.read<float>(scale);
    const std::span<const float> biases = op.read<float>(bias);
    const auto count = static_cast<double>(scales.size());
    for (std::size_t first = 0; first < y.size(); first += scales.size()) {
      const std::span<float> row = y.subspan(first, scales.size());
      double mean = 0;
      for (const float e : row) mean += e;
      mean = op[attr<"centres">] ? mean / count : 0;
      double squares = 0;
      for (const float e : row) squares += (e - mean) * (e - mean);
      const double factor = 1 / std::sqrt(squares / count + op[attr<"epsilon">]);
      for (std::size_t i = 0; i < row.size(); ++i)
        row[i] = static_cast<float>((row[i] - mean) * factor) * scales[i] + (biases.empty() ? 0 : biases[i]);
    }

    if (!op.has_input(y_scale)) return;
    const detail::code_range range{op.output_type()};
    const float step = op.read<float>(y_scale)[0];
    const double zero_point = op.read<double>(y_zero_point)[0];
    for (float& e : y) e = static_cast<float>(range.code_of(e / step, zero_point));
  }
};

using fused_norm_family = family<fused_norm>;

}  // namespace graft::ops
