#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/shape_checks.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace graft::ops::detail {

/// The codes of an integer type of at most 16 bits.
struct code_range {
  double lowest;
  double highest;

  explicit code_range(element_type type) {
    const double count = std::ldexp(1.0, static_cast<int>(bit_width(type)));
    lowest = (types::signed_integers | element_type::int4).contains(type) ? -count / 2 : 0;
    highest = lowest + count - 1;
  }

  /// Rounds ties to even, then adds the zero point, then saturates. NaN gets the lowest code.
  [[nodiscard]] std::int32_t code_of(double quotient, double zero_point) const {
    const double code = is_nan(quotient) ? lowest : std::rint(quotient) + zero_point;
    return static_cast<std::int32_t>(std::clamp(code, lowest, highest));
  }
};

/// Shapes a QuantizeLinear or a DequantizeLinear, whose inputs may be of unknown rank.
[[gnu::noinline]] inline void infer_linear_quantization(const node_inference& op, std::int64_t axis,
                                                        std::int64_t block_size) {
  op.output().shape = op.input(0).shape;
  require(block_size >= 0, "block_size is ", block_size, ", which is negative");
  if (!op.input(0).shape || !op.input(1).shape) return;
  const symbolic_shape& scale = op.shape(1);
  if (scale.empty() || (scale.size() == 1 && same(scale[0], 1))) return expect_one_element(op, 2);
  if (scale.size() == 1 && !scale[0].is_number()) return;  // It may yet be a single scale.

  symbolic_shape blocks = op.shape(0);
  dim& extent = blocks[normalize_axis(axis, blocks.size())];
  if (block_size > 0) extent = (extent - 1) / block_size + 1;
  expect_shape(op, 1, block_size > 0 ? blocks : symbolic_shape{extent});
  expect_shape(op, 2, scale);
}

/// Calls `visit(element, scale)` with the index of each element of input 0 and that of its scale.
template <class Visit>
void for_each_scaled(const node_call& op, std::int64_t axis, std::int64_t block_size, Visit visit) {
  const axis_split along = op.input(1).size() == 1
                               ? axis_split{1, 1, op.input(0).size()}
                               : split_at(op.shape(0), normalize_axis(axis, op.shape(0).size()));
  const bool blocked = block_size > 0 && op.input(1).size() > 1;
  const std::size_t blocks = blocked ? to_size(ceil_divide(to_int(along.extent), block_size)) : 0;
  std::size_t element = 0;
  for (std::size_t outer = 0; outer < along.outer; ++outer) {
    for (std::size_t at = 0; at < along.extent; ++at) {
      const std::size_t scale = blocked ? (outer * blocks + at / to_size(block_size)) * along.inner : at;
      for (std::size_t i = 0; i < along.inner; ++i) visit(element++, blocked ? scale + i : scale);
    }
  }
}

}  // namespace graft::ops::detail
