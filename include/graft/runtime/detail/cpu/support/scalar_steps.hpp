#pragma once

#include <graft/ops/arithmetic.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/kernel.hpp>
#include <graft/simd/detail/tables/elementwise.hpp>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

// Plain loops for the elementwise operators that no vector step covers: mostly arithmetic on shapes and
// masks.
namespace graft::cpu::detail {

template <class T>
const T& element_of(simd::detail::step_operand operand, std::size_t i) {
  return static_cast<const T*>(operand.data)[operand.repeats ? 0 : i];
}

template <class Op, class T>
void binary_step(const simd::detail::step_operands& given, void* result, std::size_t count) {
  const simd::detail::step_operands operands = given;  // A copy, since a store may alias anything.
  auto* y = static_cast<decltype(Op::apply(T{}, T{}))*>(result);
  for (std::size_t i = 0; i < count; ++i)
    y[i] = Op::apply(element_of<T>(operands[0], i), element_of<T>(operands[1], i));
}

template <class Op, class T>
void unary_step(const simd::detail::step_operands& operands, void* result, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i)
    static_cast<T*>(result)[i] = Op::apply(element_of<T>(operands[0], i));
}

template <std::size_t Size>
void select_step(const simd::detail::step_operands& operands, void* result, std::size_t count) {
  using element = std::array<std::byte, Size>;
  for (std::size_t i = 0; i < count; ++i)
    static_cast<element*>(result)[i] =
        element_of<element>(operands[element_of<std::uint8_t>(operands[0], i) != 0 ? 1 : 2], i);
}

struct float_power {
  static float apply(float x, float y) { return std::pow(x, y); }
};

inline void dequantize_int32_step(const simd::detail::step_operands& operands, void* result,
                                  std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t code = element_of<std::int32_t>(operands[0], i);
    static_cast<float*>(result)[i] = static_cast<float>(code - element_of<std::int32_t>(operands[2], i)) *
                                     element_of<float>(operands[1], i);
  }
}

template <class T>
simd::detail::step_function integer_step_of(std::uint64_t op, std::size_t inputs) {
  if (inputs == 1)
    return op == id_of<ops::neg>   ? unary_step<ops::neg, T>
           : op == id_of<ops::abs> ? unary_step<ops::abs, T>
                                   : nullptr;
  switch (inputs == 2 ? op : 0) {
    case id_of<ops::add>: return binary_step<ops::add, T>;
    case id_of<ops::sub>: return binary_step<ops::sub, T>;
    case id_of<ops::mul>: return binary_step<ops::mul, T>;
    case id_of<ops::div>: return binary_step<ops::div, T>;
    case id_of<ops::min>: return binary_step<ops::min, T>;
    case id_of<ops::max>: return binary_step<ops::max, T>;
    case id_of<ops::equal>: return binary_step<ops::equal, T>;
    case id_of<ops::less>: return binary_step<ops::less, T>;
    case id_of<ops::less_or_equal>: return binary_step<ops::less_or_equal, T>;
    case id_of<ops::greater>: return binary_step<ops::greater, T>;
    case id_of<ops::greater_or_equal>: return binary_step<ops::greater_or_equal, T>;
    default: return nullptr;
  }
}

/// A step that reads the node's inputs in order, or null.
[[gnu::noinline]] inline simd::detail::step_function scalar_step_of(const node_request& node) {
  using enum element_type;
  const element_type type = node.input(0).type;
  const auto is_float32 = [&](std::size_t input) { return node.input(input).type == float32; };
  switch (node.op->id) {
    case id_of<ops::pow>: return is_float32(0) && is_float32(1) ? binary_step<float_power, float> : nullptr;
    case id_of<ops::dequantize_linear>:
      return type == int32 && is_float32(1) && node.outputs[0].type == float32 ? dequantize_int32_step
                                                                               : nullptr;
    case id_of<ops::where>:
      switch (element_size(node.outputs[0].type)) {
        case 1: return select_step<1>;
        case 2: return select_step<2>;
        case 4: return select_step<4>;
        case 8: return select_step<8>;
        default: return nullptr;
      }
    default:
      return type == int64   ? integer_step_of<std::int64_t>(node.op->id, node.inputs.size())
             : type == int32 ? integer_step_of<std::int32_t>(node.op->id, node.inputs.size())
                             : nullptr;
  }
}

}  // namespace graft::cpu::detail
