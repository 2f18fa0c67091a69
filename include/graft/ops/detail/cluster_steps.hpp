#pragma once

#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/detail/cluster_program.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/quantization.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>

namespace graft::ops::detail {

/// What decides which step a node is. An omitted input has the type `unknown`.
struct elementwise_node {
  std::uint64_t op;
  std::span<const attribute_value> attributes;
  std::span<const element_type> inputs;
  element_type output;
};

inline std::optional<cluster_step> step_of_cast(const elementwise_node& node) {
  using enum element_type;
  if (node.inputs[0] == boolean) return {{opcode::from_bool, {{{0}}}}};
  if (node.inputs[0] == float32) return {{opcode::to_bool, {{{0}}}}};
  return {{node.inputs[0] == int8 ? opcode::dequantize_int8 : opcode::dequantize_uint8,
           {{{0}, {.immediate = 1}}}}};
}

/// The step that an operator would be at the right types.
[[gnu::noinline]] inline std::optional<cluster_step> untyped_step_of(const elementwise_node& node) {
  const auto number = [](float x) { return cluster_operand{.immediate = x}; };
  const auto input = [&](std::size_t index, float if_omitted = 0) {
    const bool given = index < node.inputs.size() && node.inputs[index] != element_type::unknown;
    return given ? cluster_operand{to_int(index)} : number(if_omitted);
  };
  const auto step = [](opcode code, auto... operands) { return cluster_step{code, {operands...}}; };
  const auto plain = [&](opcode code) { return step(code, input(0), input(1), input(2)); };
  const auto of_two = [&](opcode code) {
    return node.inputs.size() == 2 ? std::optional{plain(code)} : std::nullopt;
  };
  constexpr float largest = std::numeric_limits<float>::max();

  switch (node.op) {
    case id_of<add>:
    case id_of<sum>: return of_two(opcode::add);
    case id_of<sub>: return plain(opcode::subtract);
    case id_of<mul>: return plain(opcode::multiply);
    case id_of<div>: return plain(opcode::divide);
    case id_of<min>: return of_two(opcode::minimum);
    case id_of<max>: return of_two(opcode::maximum);
    case id_of<neg>: return plain(opcode::negate);
    case id_of<abs>: return plain(opcode::absolute);
    case id_of<reciprocal>: return step(opcode::divide, number(1), input(0));
    case id_of<sqrt>: return plain(opcode::sqrt);
    case id_of<exp>: return plain(opcode::exp);
    case id_of<log>: return plain(opcode::log);
    case id_of<erf>: return plain(opcode::erf);
    case id_of<tanh>: return plain(opcode::tanh);
    case id_of<floor>: return plain(opcode::floor);
    case id_of<ceil>: return plain(opcode::ceil);
    case id_of<round>: return plain(opcode::round);
    case id_of<relu>: return plain(opcode::relu);
    case id_of<prelu>: return plain(opcode::leaky_relu);
    case id_of<leaky_relu>:
      return step(opcode::leaky_relu, input(0), number(read_attribute<leaky_relu, "alpha">(node.attributes)));
    case id_of<clip>: return step(opcode::clip, input(0), input(1, -largest), input(2, largest));
    case id_of<sigmoid>: return plain(opcode::sigmoid);
    case id_of<hard_sigmoid>:
      return step(opcode::hard_sigmoid, input(0),
                  number(read_attribute<hard_sigmoid, "alpha">(node.attributes)),
                  number(read_attribute<hard_sigmoid, "beta">(node.attributes)));
    case id_of<hard_swish>: return plain(opcode::hard_swish);
    case id_of<gelu>:
      return plain(read_attribute<gelu, "approximate">(node.attributes) == "tanh" ? opcode::gelu_tanh
                                                                                  : opcode::gelu);
    case id_of<sin>: return plain(opcode::sin);
    case id_of<cos>: return plain(opcode::cos);
    case id_of<atan>: return plain(opcode::atan);
    case id_of<softplus>: return plain(opcode::softplus);
    case id_of<mish>: return plain(opcode::mish);
    case id_of<elu>:
      return step(opcode::elu, input(0), number(read_attribute<elu, "alpha">(node.attributes)));
    case id_of<is_not_a_number>: return plain(opcode::is_nan);
    case id_of<equal>: return plain(opcode::equal);
    case id_of<less>: return plain(opcode::less);
    case id_of<less_or_equal>: return plain(opcode::less_or_equal);
    case id_of<greater>: return step(opcode::less, input(1), input(0));
    case id_of<greater_or_equal>: return step(opcode::less_or_equal, input(1), input(0));
    case id_of<logical_and>: return plain(opcode::logical_and);
    case id_of<logical_or>: return plain(opcode::logical_or);
    case id_of<logical_xor>: return plain(opcode::logical_xor);
    case id_of<logical_not>: return plain(opcode::logical_not);
    case id_of<where>: return plain(opcode::select);
    case id_of<cast>: return step_of_cast(node);
    case id_of<quantize_linear>: {
      const element_type precision = read_attribute<quantize_linear, "precision">(node.attributes);
      if (precision != element_type::unknown && precision != element_type::float32) return std::nullopt;
      return plain(node.output == element_type::int8 ? opcode::quantize_int8 : opcode::quantize_uint8);
    }
    case id_of<dequantize_linear>:
      return plain(node.inputs[0] == element_type::int8 ? opcode::dequantize_int8 : opcode::dequantize_uint8);
    default: return std::nullopt;
  }
}

/// The node as a step that reads its inputs, if it is one. A step broadcasts all its operands, so it is for
/// the caller to line up the scales of QuantizeLinear and DequantizeLinear.
[[gnu::noinline]] inline std::optional<cluster_step> step_of(const elementwise_node& node) {
  if (node.inputs.empty() || node.inputs[0] == element_type::unknown) return std::nullopt;
  const std::optional<cluster_step> step = untyped_step_of(node);
  if (!step || facts_of(step->code).result != node.output) return std::nullopt;
  for (std::size_t k = 0; k < step->operands.size(); ++k) {
    const std::int64_t input = step->operands[k].value;
    if (input != cluster_operand::none && node.inputs[to_size(input)] != facts_of(step->code).operands[k])
      return std::nullopt;
  }
  return step;
}

}  // namespace graft::ops::detail
