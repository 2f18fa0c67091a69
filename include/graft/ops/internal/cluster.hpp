#pragma once

#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/detail/cluster_program.hpp>
#include <graft/ops/detail/elementwise.hpp>
#include <graft/ops/detail/linear_quantization.hpp>

#include <cmath>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace graft::ops {

/// Elementwise operators as one: a program that runs on each element of the broadcast inputs.
struct elementwise_cluster {
  static constexpr auto signature =
      internal("ElementwiseCluster")
          .inputs(port("inputs", types::float32 | types::bytes | types::boolean).mixed())
          .outputs(port("result", types::float32 | types::bytes | types::boolean))
          .attributes(required_attribute<strings>("steps"), required_attribute<ints>("operands"),
                      required_attribute<floats>("immediates"))
          .traits(trait::elementwise);

  static detail::cluster_program program_of(std::span<const attribute_value> slots,
                                            std::vector<element_type> inputs) {
    return detail::parse({read_attribute<elementwise_cluster, "steps">(slots),
                          read_attribute<elementwise_cluster, "operands">(slots),
                          read_attribute<elementwise_cluster, "immediates">(slots)},
                         std::move(inputs));
  }

  static void infer(const node_inference& op) {
    op.output().type = detail::facts_of(program_at(op).back().code).result;
    detail::infer_broadcast(op);
  }

  /// A float holds every value of the other types.
  static void compute(const node_call& op) {
    const extents shape = op.output_shape();
    const std::span<float> result = op.write<float>();
    std::vector<floats> values;
    for (std::size_t input = 0; input < op.input_count(); ++input) {
      const std::span<const float> x = op.read<float>(input);
      floats& spread = values.emplace_back(result.size());
      detail::for_each_row(shape, {detail::broadcast_strides(op.shape(input), shape.size())},
                           [&](const detail::row& r) {
                             for (std::size_t i = 0; i < r.size; ++i) spread[r.first + i] = x[r.at(0, i)];
                           });
    }
    for (const detail::cluster_step& step : program_at(op)) {
      for (std::size_t i = 0; i < result.size(); ++i) {
        const auto operand = [&](std::size_t k) {
          const auto [value, immediate] = step.operands[k];
          return value == detail::cluster_operand::none ? immediate : values[to_size(value)][i];
        };
        result[i] = apply(step.code, operand(0), operand(1), operand(2));
      }
      values.emplace_back(result.begin(), result.end());
    }
  }

 private:
  template <class Node>
  static detail::cluster_program program_at(const Node& op) {
    std::vector<element_type> inputs;
    for (std::size_t i = 0; i < op.input_count(); ++i) inputs.push_back(type_of(op.input(i)));
    return program_of(op.attributes(), std::move(inputs));
  }
  static element_type type_of(const value_info& input) { return input.type; }
  static element_type type_of(const tensor& input) { return input.type(); }

  static float apply(detail::opcode code, float a, float b, float c) {
    const auto flag = [](bool holds) { return holds ? 1.0F : 0.0F; };
    switch (code) {
      case detail::opcode::add: return a + b;
      case detail::opcode::subtract: return a - b;
      case detail::opcode::multiply: return a * b;
      case detail::opcode::divide: return a / b;
      case detail::opcode::minimum: return min::apply(a, b);
      case detail::opcode::maximum: return max::apply(a, b);
      case detail::opcode::negate: return -a;
      case detail::opcode::absolute: return std::fabs(a);
      case detail::opcode::sqrt: return std::sqrt(a);
      case detail::opcode::exp: return std::exp(a);
      case detail::opcode::log: return std::log(a);
      case detail::opcode::erf: return std::erf(a);
      case detail::opcode::tanh: return std::tanh(a);
      case detail::opcode::floor: return std::floor(a);
      case detail::opcode::ceil: return std::ceil(a);
      case detail::opcode::round: return std::nearbyint(a);
      case detail::opcode::relu: return relu::apply(a);
      case detail::opcode::leaky_relu: return a < 0 ? a * b : a;
      case detail::opcode::clip: return detail::clipped(a, b, c);
      case detail::opcode::sigmoid: return sigmoid::apply(a);
      case detail::opcode::hard_sigmoid: return detail::clipped<float>(a * b + c, 0, 1);
      case detail::opcode::hard_swish: return hard_swish::apply(a);
      case detail::opcode::gelu: return gelu::apply(a, true);
      case detail::opcode::gelu_tanh: return gelu::apply(a, false);
      case detail::opcode::sin: return std::sin(a);
      case detail::opcode::cos: return std::cos(a);
      case detail::opcode::atan: return std::atan(a);
      case detail::opcode::softplus: return static_cast<float>(softplus::apply(a));
      case detail::opcode::mish: return static_cast<float>(mish::apply(a));
      case detail::opcode::elu: return a < 0 ? b * std::expm1(a) : a;
      case detail::opcode::is_nan: return flag(is_nan(a));
      case detail::opcode::equal: return flag(a == b);
      case detail::opcode::less: return flag(a < b);
      case detail::opcode::less_or_equal: return flag(a <= b);
      case detail::opcode::logical_and: return flag(a != 0 && b != 0);
      case detail::opcode::logical_or: return flag(a != 0 || b != 0);
      case detail::opcode::logical_xor: return flag(a != b);
      case detail::opcode::logical_not: return flag(a == 0);
      case detail::opcode::select: return a != 0 ? b : c;
      case detail::opcode::to_bool:
      case detail::opcode::from_bool: return flag(a != 0);
      case detail::opcode::quantize_uint8:
      case detail::opcode::quantize_int8:
        return static_cast<float>(detail::code_range{detail::facts_of(code).result}.code_of(a / b, c));
      case detail::opcode::dequantize_uint8:
      case detail::opcode::dequantize_int8: break;
    }
    return (a - c) * b;
  }
};

using cluster_family = family<elementwise_cluster>;

}  // namespace graft::ops
