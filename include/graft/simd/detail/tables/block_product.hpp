#pragma once

#include <graft/simd/detail/dense/epilogue.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// Neighbours in a row of floats, rounded to 8 bits with a scale of their own.
struct rounded_block {
  static constexpr std::size_t size = 32;

  std::array<std::int8_t, size> codes;
  float scale;
  std::int32_t negated_sum;  ///< Of the codes. A weight's zero point multiplies it.
};

/// Some rows as rounded blocks. Those of one depth are neighbours, in the order of the rows.
struct rounded_tile {
  rounded_block* blocks;
  std::size_t rows;
};

/// Weights as unsigned codes, in groups of columns. A group is `strips` vectors wide, and is read in order.
///
/// For each block of rows it has its columns' scales, any zero points as bytes, and then the codes that meet
/// each rounded block, strip by strip. A lane holds four bytes of one column. With 4 bits, their low halves
/// are four neighbours and their high halves the next four.
struct block_weights {
  static constexpr std::size_t strips = 4;

  const std::byte* data;
  std::size_t group_size;  ///< In bytes.
  std::size_t steps;       ///< The rounded blocks in a row of the left operand.
  std::size_t steps_per_scale;
  bool has_half_scales;
  bool has_zero_points;  ///< Without them, the middle code stands for 0.
};

/// Rounded rows times one group of columns.
struct block_product {
  const rounded_block* left;  ///< Tiles of `tile_rows` rows, but for the last.
  const block_weights* right;
  const epilogue* finish;
  region place;
  /// The output holds a gate, and is multiplied by the sums plus the bias.
  bool is_gated;
};

struct block_product_kernels {
  using function = void (*)(const block_product&);

  std::size_t lanes;
  std::size_t tile_rows;
  /// The rows are `depth` floats each. Zeros fill up the last block.
  void (*round)(const float* rows, std::size_t depth, rounded_tile to);
  function int4;
  function int8;

  template <class Set>
  static const block_product_kernels& of();
};

}  // namespace graft::simd::detail
