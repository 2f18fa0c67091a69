#pragma once

#include <graft/simd/detail/byte_grid.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// The steps of an elementwise program. ops/detail/cluster_program.hpp says what types each takes, and
/// ops/internal/cluster.hpp what it means.
enum class opcode : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  minimum,
  maximum,
  negate,
  absolute,
  sqrt,
  exp,
  log,
  erf,
  tanh,
  floor,
  ceil,
  round,
  relu,
  leaky_relu,
  clip,
  sigmoid,
  hard_sigmoid,
  hard_swish,
  gelu,
  gelu_tanh,
  sin,
  cos,
  atan,
  softplus,
  mish,
  elu,
  is_nan,
  equal,
  less,
  less_or_equal,
  logical_and,
  logical_or,
  logical_xor,
  logical_not,
  select,
  to_bool,
  from_bool,
  quantize_uint8,
  quantize_int8,
  dequantize_uint8,
  dequantize_int8,
};

inline constexpr std::size_t opcode_count = static_cast<std::size_t>(opcode::dequantize_int8) + 1;

/// An array, or one element that stands for all.
struct step_operand {
  const void* data = nullptr;
  bool repeats = false;
};

using step_operands = std::array<step_operand, 3>;

/// Computes `count` elements. The result may take the place of an operand of its own type.
using step_function = void (*)(const step_operands&, void* result, std::size_t count);

/// The codes of a + b, or of its positive part. The result may take the place of an operand.
struct code_sum {
  const std::uint8_t* a;
  byte_grid a_grid;
  const std::uint8_t* b;
  byte_grid b_grid;
  std::uint8_t* result;
  byte_grid grid;
  std::size_t size;
  bool relu;
};

struct elementwise_kernels {
  std::array<step_function, opcode_count> steps;
  void (*add_codes)(const code_sum&);
  step_function multiply_add;  ///< It may round once, and so stands for no operators.

  [[nodiscard]] step_function operator[](opcode code) const { return steps[static_cast<std::size_t>(code)]; }

  template <class Set>
  static const elementwise_kernels& of();
};

}  // namespace graft::simd::detail
