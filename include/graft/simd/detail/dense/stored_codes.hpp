#pragma once

#include <graft/simd/detail/dense/epilogue.hpp>
#include <graft/simd/detail/pieces.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace graft::simd::detail {

/// What the codes of one column in one block of rows mean.
struct block_parameters {
  float scale;
  std::int8_t zero_point;
};

/// A matrix of signed codes as a file has it: without gaps, the first in the lowest bits.
struct stored_codes {
  const std::byte* data;
  std::size_t depth;
  std::size_t columns;
  bool is_transposed;  ///< As [columns, depth].

  /// A word for each column of `part`, which holds that column's codes, the first in the lowest bits.
  template <std::size_t Bits>
  void read_words(const region& part, std::uint32_t* to) const {
    constexpr std::size_t per_word = 32 / Bits;
    if (is_transposed) {
      for (std::size_t j = 0; j < part.columns; ++j)
        to[j] = word_at<Bits>((part.column + j) * depth + part.row, part.rows);
      return;
    }
    for (std::size_t j = 0; j < part.columns; j += per_word) {
      const std::size_t count = std::min(per_word, part.columns - j);
      std::array<std::uint32_t, per_word> square{};
      for (std::size_t i = 0; i < part.rows; ++i)
        square[i] = word_at<Bits>((part.row + i) * columns + part.column + j, count);
      transpose(square);
      std::copy_n(square.begin(), count, to + j);
    }
  }

 private:
  /// `count` neighbouring codes from number `index` on, and then zeros.
  template <std::size_t Bits>
  [[nodiscard]] std::uint32_t word_at(std::size_t index, std::size_t count) const {
    const std::byte* from = data + index * Bits / 8;
    const std::size_t skipped = index * Bits % 8;
    std::uint32_t whole = 0;
    if (skipped == 0 && count * Bits == 32) [[likely]] {
      std::memcpy(&whole, from, sizeof whole);
      return whole;
    }
    std::uint64_t bits = 0;
    std::memcpy(&bits, from, piece_count(skipped + count * Bits, 8));
    return static_cast<std::uint32_t>(bits >> skipped & ((std::uint64_t{1} << (count * Bits)) - 1));
  }

  /// Each word is a row of codes. Swaps the blocks across the diagonal, and then those within each block.
  template <std::size_t Side>
  static void transpose(std::array<std::uint32_t, Side>& rows) {
#pragma GCC unroll 3
    for (std::size_t step = Side / 2; step > 0; step /= 2) {
      const std::size_t shift = step * 32 / Side;
      const std::uint32_t low_halves = ~0U / ((1U << shift) + 1);
#pragma GCC unroll 8
      for (std::size_t i = 0; i < Side; ++i) {
        if ((i & step) != 0) continue;
        const std::uint32_t differs = (rows[i] >> shift ^ rows[i | step]) & low_halves;
        rows[i | step] ^= differs;
        rows[i] ^= differs << shift;
      }
    }
  }
};

}  // namespace graft::simd::detail
