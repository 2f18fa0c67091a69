#pragma once

#include <graft/ops/detail/linear_quantization.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace graft::ops {

/// DequantizeLinear of two operands of one shape, Add, perhaps Relu, and QuantizeLinear, with single scales.
struct quantized_add {
  static constexpr auto signature =
      internal("QuantizedAdd")
          .inputs(port("a", "A"), port("a_scale", types::float32), port("a_zero_point", "A"), port("b", "B"),
                  port("b_scale", types::float32), port("b_zero_point", "B"), port("y_scale", types::float32),
                  port("y_zero_point", "Y"))
          .outputs(port("y", "Y"))
          .types(type_variable("A", types::bytes), type_variable("B", types::bytes),
                 type_variable("Y", types::bytes))
          .attributes(attribute<bool>("relu", false));

  enum input : std::uint8_t { a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point };

  static void infer(const node_inference& op) {
    for (const input single : {a_scale, a_zero_point, b_scale, b_zero_point, y_scale, y_zero_point})
      detail::expect_one_element(op, single);
    detail::expect_shape(op, b, op.shape(a));
    op.output().shape = op.shape(a);
  }

  static void compute(call<quantized_add> op) {
    const auto only = [&](input which) { return op.read<float>(which)[0]; };
    const auto decoded = [&](input codes, float scale, float zero_point) {
      floats values = op.input(codes).to_vector<float>();
      for (float& x : values) x = (x - zero_point) * scale;
      return values;
    };
    const floats left = decoded(a, only(a_scale), only(a_zero_point));
    const floats right = decoded(b, only(b_scale), only(b_zero_point));
    const detail::code_range range{op.output_type()};
    const float scale = only(y_scale);
    const float zero_point = only(y_zero_point);
    const bool relu = op[attr<"relu">];
    const std::span<std::int32_t> y = op.write<std::int32_t>();
    for (std::size_t i = 0; i < y.size(); ++i) {
      const float sum = left[i] + right[i];
      y[i] = range.code_of((relu && sum < 0 ? 0 : sum) / scale, zero_point);
    }
  }
};

using quantized_add_family = family<quantized_add>;

}  // namespace graft::ops
