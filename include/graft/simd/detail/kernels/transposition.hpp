#pragma once

#include <graft/simd/detail/kernels/lanes.hpp>
#include <graft/simd/detail/tables/transposition.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace graft::simd::detail {

/// Transposes square tiles in registers. The last tile of a row or column overlaps the one before it.
template <class Set, class Element>
class transposer {
  static constexpr std::size_t size = sizeof(Element);
  static constexpr std::size_t side = size == 1 ? 16 : lanes<Set>::width;
  struct line {
    typename builtin_vector<Element, side>::type elements;
  };

 public:
  [[gnu::flatten]] static void run(const transposition& given) {
    const transposition t = given;  // A copy, since a store may alias anything.
    if (t.rows < side || t.columns < side) return one_by_one(t);
    for (std::size_t next_column = 0; next_column < t.columns; next_column += side) {
      const std::size_t j = next_column + side > t.columns ? t.columns - side : next_column;
      for (std::size_t next_row = 0; next_row < t.rows; next_row += side) {
        const std::size_t i = next_row + side > t.rows ? t.rows - side : next_row;
        tile(t.from + i * t.from_stride + j * size, t.from_stride, t.to + j * t.to_stride + i * size,
             t.to_stride);
      }
    }
  }

 private:
  static void one_by_one(const transposition& t) {
    const auto move = [&](std::size_t i, std::size_t j) {
      std::memcpy(t.to + j * t.to_stride + i * size, t.from + i * t.from_stride + j * size, size);
    };
    // The inner loop is the long one.
    for (std::size_t i = 0; t.rows < t.columns && i < t.rows; ++i) {
#pragma GCC unroll 4
      for (std::size_t j = 0; j < t.columns; ++j) move(i, j);
    }
    for (std::size_t j = 0; t.rows >= t.columns && j < t.columns; ++j) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < t.rows; ++i) move(i, j);
    }
  }

  template <std::size_t First, std::size_t... Lane>
  static line interleaved(line a, line b, std::index_sequence<Lane...> /*lanes*/) {
    return {__builtin_shufflevector(a.elements, b.elements, (First + Lane / 2 + Lane % 2 * side)...)};
  }

  /// Each perfect shuffle rotates the bits of (row, column) by one place.
  static void tile(const std::byte* from, std::size_t from_stride, std::byte* to, std::size_t to_stride) {
    std::array<line, side> lines;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < side; ++i)
      std::memcpy(&lines[i].elements, from + i * from_stride, sizeof(line));
#pragma GCC unroll 4
    for (std::size_t done = 1; done < side; done *= 2) {
      std::array<line, side> shuffled;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < side / 2; ++i) {
        shuffled[2 * i] = interleaved<0>(lines[i], lines[i + side / 2], std::make_index_sequence<side>{});
        shuffled[2 * i + 1] =
            interleaved<side / 2>(lines[i], lines[i + side / 2], std::make_index_sequence<side>{});
      }
#pragma GCC unroll 16
      for (std::size_t i = 0; i < side; ++i) lines[i] = shuffled[i];
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < side; ++i) std::memcpy(to + i * to_stride, &lines[i].elements, sizeof(line));
  }
};

template <class Set>
const transposition_kernels& transposition_kernels::of() {
  static constexpr transposition_kernels table{transposer<Set, std::uint8_t>::run,
                                               transposer<Set, std::uint32_t>::run};
  return table;
}

}  // namespace graft::simd::detail
