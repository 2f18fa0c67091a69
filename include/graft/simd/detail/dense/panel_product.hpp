#pragma once

#include <graft/simd/detail/dense/epilogue.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

/// The one loop under every convolution and matrix product. It counts in words of 32 bits, each of which
/// holds one float, two 16-bit integers or four bytes that are neighbours along the axis that is summed over.
namespace graft::simd::detail {

inline constexpr std::size_t word_size = 4;
inline constexpr std::size_t cache_line_size = 64;

/// The rows of a left operand, wherever they lie. A matrix's row is one segment of words. A convolution's is
/// a window on the image, with a segment for each line of it. Distances are in bytes.
struct row_source {
  const std::byte* data;
  std::size_t step;       ///< From a row to the next in its line.
  std::size_t per_line;   ///< Rows.
  std::size_t line_step;  ///< From a line's first row to that of the next.
  const std::size_t* segment_offsets;
  std::size_t segment_words;

  static row_source matrix(const void* first, std::size_t stride, std::size_t words) {
    static constexpr std::size_t whole_row = 0;
    return {static_cast<const std::byte*>(first),
            stride,
            std::numeric_limits<std::size_t>::max(),
            0,
            &whole_row,
            words};
  }
};

/// Some rows times one panel of the right operand: `depth` rows of words, each padded to whole vectors.
struct panel_product {
  row_source left;
  const std::byte* panel;
  std::size_t depth;
  const epilogue* finish;
  region place;

  /// Float sums, but for dot products, can be made in parts, which wait in the output and so add up in the
  /// same order.
  std::size_t first_word = 0;
  bool resumes = false;

  /// Memory to fetch meanwhile, which as a rule is the next panel.
  std::span<const std::byte> upcoming = {};
};

/// One kind of word, and the width of the block of sums that stays in registers.
struct arithmetic {
  std::size_t per_word;
  std::size_t lanes;
  std::size_t panel_columns;
  void (*multiply)(const panel_product&);
  std::int32_t left_bias = 0;  ///< It takes this away from each byte on the left.
  /// A panel is made of `run_strip`s, and a left operand with gaps has a segment for each word.
  bool has_runs = false;

  [[nodiscard]] std::size_t element_size() const { return word_size / per_word; }
  [[nodiscard]] std::size_t words(std::size_t elements) const { return (elements + per_word - 1) / per_word; }
  [[nodiscard]] std::size_t padded(std::size_t columns) const {
    return (columns + lanes - 1) / lanes * lanes;
  }
};

/// The part of a right operand that makes one panel. `stride` is in bytes, and `data` may be unaligned.
struct panel_source {
  const std::byte* data;
  std::size_t stride;
  std::size_t depth;
  std::size_t columns;
};

}  // namespace graft::simd::detail
