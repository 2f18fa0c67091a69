#pragma once

#include <graft/simd/dense/panel_product.hpp>
#include <graft/simd/kernels/float_finish.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// Sums a `panel_product` a tile at a time, in registers. `Words` says what a word is: it has the type
/// `vector` and the functions `broadcast`, `load`, `multiply_add`, `start` and `finish`.
template <class Set, class Words>
class tile_loop {
  using v = lanes<Set>;
  using vector = typename Words::vector;
  static constexpr std::size_t tile_rows = 6;
  static constexpr std::size_t tile_vectors = v::registers == 16 ? 2 : 4;
  static constexpr std::size_t vector_size = v::width * word_size;

 public:
  static constexpr arithmetic described() {
    return {Words::per_word, v::width, tile_vectors * v::width, tile_rows, multiply};
  }

 private:
  /// Where a walk down the rows has got to.
  struct cursor {
    const std::byte* line;
    std::size_t in_line;
    std::size_t row;
    const std::size_t* first_segment;
    std::size_t skipped_words;  ///< Of that segment.
    const std::byte* upcoming;
    std::size_t upcoming_step;  ///< For each word of depth.
  };

  [[gnu::flatten]] static void multiply(const panel_product& p) {
    const std::size_t tiles = (p.place.rows + tile_rows - 1) / tile_rows;
    const std::size_t steps = tiles * p.depth;
    const std::size_t skipped = p.first_word == 0 ? 0 : p.first_word / p.left.segment_words;
    cursor at{p.left.data,
              0,
              p.place.row,
              p.left.segment_offsets + skipped,
              p.first_word - skipped * p.left.segment_words,
              p.upcoming_size == 0 ? p.panel : p.upcoming,
              std::min((p.upcoming_size + steps - 1) / steps, cache_line_size)};
    // Tiles of nearly equal height, since a low one leaves the multipliers idle.
    const std::size_t height = p.place.rows / tiles;
    const std::size_t taller = p.place.rows % tiles;
    if (taller > 0) dispatch<tile_rows, tile_vectors>(p, at, height + 1, taller);
    dispatch<tile_rows, tile_vectors>(p, at, height, tiles - taller);
  }

  template <std::size_t Rows, std::size_t Vectors>
  static void dispatch(const panel_product& p, cursor& at, std::size_t rows, std::size_t tiles) {
    if constexpr (Vectors > 1 && Rows == tile_rows) {
      if (p.place.columns <= (Vectors - 1) * v::width) return dispatch<Rows, Vectors - 1>(p, at, rows, tiles);
    }
    if constexpr (Rows > 1) {
      if (rows < Rows) return dispatch<Rows - 1, Vectors>(p, at, rows, tiles);
    }
    for (; tiles > 0; --tiles) sum_tile<Rows, Vectors>(p, at);
  }

  template <std::size_t Rows, std::size_t Vectors>
  [[gnu::noinline, gnu::flatten]] static void sum_tile(const panel_product& p, cursor& at) {
    std::array<const std::byte*, Rows> rows;
    const std::byte* line = at.line;
    std::size_t in_line = at.in_line;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Rows; ++i) {
      rows[i] = line + in_line * p.left.step;
      const bool ends_line = ++in_line == p.left.per_line;
      line += ends_line ? p.left.line_step : 0;
      in_line = ends_line ? 0 : in_line;
    }
    at.line = line;
    at.in_line = in_line;

    std::array<vector, Rows * Vectors> sums;
    Words::template start<Rows, Vectors>(sums, p, at.row);

    const std::byte* right = p.panel;
    const std::byte* upcoming = at.upcoming;
    const std::size_t upcoming_step = at.upcoming_step;
    const std::size_t* segment = at.first_segment;
    for (std::size_t left = p.depth, skipped = at.skipped_words; left > 0; skipped = 0) {
      const std::size_t words = std::min(left, p.left.segment_words - skipped);
      left -= words;
      std::size_t offset = *segment++ + skipped * word_size;
      const std::size_t end = offset + words * word_size;
      do {
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += upcoming_step;
        add_products<Rows, Vectors>(sums, rows, offset, right);
        right += Vectors * vector_size;
      } while ((offset += word_size) != end);
    }
    at.upcoming = upcoming;
    Words::template finish<Rows, Vectors>(sums, p, at.row);
    at.row += Rows;
  }

  template <std::size_t Rows, std::size_t Vectors>
  static void add_products(std::array<vector, Rows * Vectors>& sums,
                           const std::array<const std::byte*, Rows>& rows, std::size_t offset,
                           const std::byte* right) {
    std::array<vector, Vectors> weights;
#pragma GCC unroll 4
    for (std::size_t j = 0; j < Vectors; ++j) {
      weights[j] = Words::load(right + j * vector_size);
      if constexpr (Rows <= 3) {  // Too little work to hide the wait for memory.
        if (j * vector_size % cache_line_size == 0) v::prefetch(right, j * vector_size + 4096);
      }
    }
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Rows; ++i) {
      const vector word = Words::broadcast(rows[i] + offset);
#pragma GCC unroll 4
      for (std::size_t j = 0; j < Vectors; ++j)
        sums[i * Vectors + j] = Words::multiply_add(word, weights[j], sums[i * Vectors + j]);
    }
  }
};

}  // namespace graft::simd::detail
