#pragma once

#include <graft/core/element_type.hpp>
#include <graft/core/extents.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace graft::ops::detail {

/// A matrix of int4 or int8 codes, cut into rectangles that each have a scale. This covers every layout that
/// DequantizeLinear has for a matrix.
struct scale_blocks {
  std::size_t rows;
  std::size_t columns;
  std::size_t block_rows;
  std::size_t block_columns;

  /// Fails unless the shapes fit each other.
  static scale_blocks of(std::span<const std::int64_t> codes, std::span<const std::int64_t> scales,
                         std::int64_t axis, std::int64_t block_size) {
    require(codes.size() == 2 && element_count(codes) > 0, "codes of shape ", codes, " are no matrix");
    scale_blocks blocks{to_size(codes[0]), to_size(codes[1]), to_size(codes[0]), to_size(codes[1])};
    if (element_count(scales) == 1) return blocks;
    const std::size_t along = normalize_axis(axis, 2);
    extents expected{codes[along]};
    if (block_size > 0) {
      expected.assign(codes.begin(), codes.end());
      expected[along] = ceil_divide(codes[along], block_size);
      blocks.block_rows = blocks.block_columns = 1;
    }
    require(std::equal(scales.begin(), scales.end(), expected.begin(), expected.end()),
            "the scales have shape ", scales, ", not ", expected);
    (along == 0 ? blocks.block_rows : blocks.block_columns) =
        to_size(std::clamp<std::int64_t>(block_size, 1, codes[along]));
    return blocks;
  }

  /// Whether each run of so many of a product's inputs has one scale.
  [[nodiscard]] bool has_whole_runs(std::size_t length, bool is_transposed) const {
    const std::size_t block = is_transposed ? block_columns : block_rows;
    return block == (is_transposed ? columns : rows) || block % length == 0;
  }

  [[nodiscard]] std::size_t scale_at(std::size_t row, std::size_t column) const {
    return row / block_rows * ((columns - 1) / block_columns + 1) + column / block_columns;
  }
};

inline std::int8_t code_at(const std::byte* codes, element_type type, std::size_t index) {
  if (type == element_type::int8) return std::to_integer<std::int8_t>(codes[index]);
  const int nibble = std::to_integer<int>(codes[index / 2] >> (index % 2 * 4)) & 0xf;
  return static_cast<std::int8_t>((nibble ^ 8) - 8);
}

}  // namespace graft::ops::detail
