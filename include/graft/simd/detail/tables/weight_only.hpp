#pragma once

#include <graft/simd/detail/dense/epilogue.hpp>

#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// Weights as codes, in strips of as many columns as a vector has lanes. A word of 32 bits holds codes that
/// are neighbours in one column, the first in its lowest bits. For each block of rows, a strip has a vector
/// of scales and then the block's vectors of words. Codes of 0 fill up the last word. Any zero points come at
/// its end, packed like the codes of a matrix with a row for each block.
struct code_strips {
  /// There is a multiple of this many strips.
  static constexpr std::size_t group = 4;

  const std::uint32_t* data;
  std::size_t strip_size;   ///< In words.
  std::size_t depth_words;  ///< Of each column.
  std::size_t block_words;
  std::size_t zero_points_at;  ///< In a strip, in words. 0 if there are none.
};

/// A few rows of floats times some groups of strips.
struct thin_code_product {
  static constexpr std::size_t most_rows = 4;

  const float* left;        ///< Each row is filled up with zeros to whole words.
  const float* block_sums;  ///< Of each block of `left`, with the rows side by side. Only for zero points.
  code_strips right;
  const epilogue* finish;
  region place;  ///< It starts at a group.
};

/// Some words of depth of some neighbouring strips.
struct code_slice {
  code_strips matrix;
  std::size_t first_strip;
  std::size_t strips;
  std::size_t first_word;
  std::size_t words;
};

struct code_width {
  std::size_t per_word;
  std::size_t lanes;
  void (*multiply)(const thin_code_product&);
  /// Writes (code - zero point) · scale as a row-major matrix, which is a panel for `panel_product`.
  void (*expand)(const code_slice&, float* panel);
};

struct weight_only_kernels {
  code_width int4;
  code_width int8;

  template <class Set>
  static const weight_only_kernels& of();
};

}  // namespace graft::simd::detail
