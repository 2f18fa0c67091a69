#pragma once

#include <graft/simd/detail/dense/panel_product.hpp>
#include <graft/simd/detail/kernels/float_finish.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace graft::simd::detail {

/// Starts to fetch the part of an output or a residual that the tile after this one will need. The processor
/// does not foresee that, since a tile's rows lie far apart. After the last tile it is some other memory, or
/// none.
template <class Set, std::size_t Rows, std::size_t Vectors, std::size_t ElementSize>
[[gnu::always_inline]] inline void fetch_next_tile(const void* matrix, const panel_product& p,
                                                   std::size_t row) {
  if (matrix == nullptr) return;
  const std::size_t stride = p.finish->stride * ElementSize;
  std::size_t offset = (row + Rows) * stride + p.place.column * ElementSize;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < Rows; ++i, offset += stride)
    fetch_range<Set, Vectors * lanes<Set>::width * ElementSize>(matrix, offset);
}

/// Memory that is fetched a little with each word of depth.
struct upcoming_memory {
  std::uintptr_t next;
  std::size_t step;

  template <class Set>
  [[gnu::always_inline]] void fetch(std::size_t words) {
    fetch_range<Set, 1>(nullptr, next);
    next += words * step;
  }
};

/// Sums a `panel_product` a tile at a time, in registers. `Words` says what a word is: it has the type
/// `vector` and the functions `broadcast`, `load`, `multiply_add`, `start` and `finish`. It may take over the
/// loop along the depth, as `add_panel`.
template <class Set, class Words>
class tile_loop {
  using v = lanes<Set>;
  using vector = typename Words::vector;
  static constexpr std::size_t tile_rows = 6;
  static constexpr std::size_t tile_vectors = v::registers == 16 ? 2 : 4;
  static constexpr std::size_t vector_size = v::width * word_size;
  static constexpr bool has_runs = Words::per_word == 4 && Set::bytes == byte_products::pairs;

 public:
  static constexpr arithmetic described() {
    arithmetic words{Words::per_word, v::width, tile_vectors * v::width, multiply};
    if constexpr (requires { Words::left_bias; }) words.left_bias = Words::left_bias;
    words.has_runs = has_runs;
    return words;
  }

  [[gnu::flatten]] static void multiply(const panel_product& p) {
    const std::size_t tiles = (p.place.rows + tile_rows - 1) / tile_rows;
    const std::size_t steps = tiles * p.depth;
    const std::size_t skipped = p.first_word == 0 ? 0 : p.first_word / p.left.segment_words;
    cursor at{p.left.data,
              p.left.per_line,
              p.place.row,
              p.left.segment_offsets + skipped,
              p.first_word - skipped * p.left.segment_words,
              {reinterpret_cast<std::uintptr_t>(p.upcoming.empty() ? p.panel : p.upcoming.data()),
               std::min((p.upcoming.size() + steps - 1) / steps, cache_line_size)}};
    // Tiles of nearly equal height, since a low one leaves the multipliers idle.
    const std::size_t height = p.place.rows / tiles;
    const std::size_t taller = p.place.rows % tiles;
    if (taller > 0) dispatch<tile_rows, tile_vectors>(p, at, height + 1, taller);
    dispatch<tile_rows, tile_vectors>(p, at, height, tiles - taller);
  }

 private:
  /// Where a walk down the rows has got to.
  struct cursor {
    const std::byte* next;
    std::size_t left_in_line;
    std::size_t row;
    const std::size_t* first_segment;
    std::size_t skipped_words;  ///< Of that segment.
    upcoming_memory upcoming;
  };

  template <std::size_t Rows, std::size_t Vectors>
  static void dispatch(const panel_product& p, cursor& at, std::size_t rows, std::size_t tiles) {
    if constexpr (Vectors > 1 && Rows == tile_rows) {
      if (p.place.columns <= (Vectors - 1) * v::width) return dispatch<Rows, Vectors - 1>(p, at, rows, tiles);
    }
    if constexpr (Rows > 1) {
      if (rows < Rows) return dispatch<Rows - 1, Vectors>(p, at, rows, tiles);
    }
    sum_tiles<Rows, Vectors>(p, at, tiles);
  }

  template <std::size_t Rows, std::size_t Vectors>
  [[gnu::noinline, gnu::flatten]] static void sum_tiles(const panel_product& p, cursor& at,
                                                        std::size_t tiles) {
    for (; tiles > 0; --tiles, at.row += Rows) {
      const std::array<const std::byte*, Rows> rows = take_rows<Rows>(p.left, at);
      std::array<vector, Rows * Vectors> sums;
      Words::template start<Rows, Vectors>(sums, p, at.row);
      upcoming_memory upcoming = at.upcoming;
      if constexpr (has_runs) {
        Words::template add_panel<Rows, Vectors>(sums, rows, p, upcoming);
      } else {
        add_panel<Rows, Vectors>(sums, rows, p, at, upcoming);
      }
      at.upcoming.next = upcoming.next;
      Words::template finish<Rows, Vectors>(sums, *p.finish, at.row, p.place.column, p.place.columns);
    }
  }

  template <std::size_t Rows, std::size_t Vectors>
  static void add_panel(std::array<vector, Rows * Vectors>& sums,
                        const std::array<const std::byte*, Rows>& rows, const panel_product& p,
                        const cursor& at, upcoming_memory& upcoming) {
    const std::byte* right = p.panel;
    const std::size_t* segment = at.first_segment;
    std::size_t left = p.depth;
    std::size_t skipped = at.skipped_words;
    do {
      const std::size_t words = std::min(left, p.left.segment_words - skipped);
      std::size_t offset = *segment++ + std::exchange(skipped, 0) * word_size;
      const std::size_t end = offset + words * word_size;
      left -= words;
      do {
        upcoming.fetch<Set>(1);
        add_products<Rows, Vectors>(sums, rows, offset, right);
        right += Vectors * vector_size;
      } while ((offset += word_size) != end);
    } while (left > 0);
  }

  template <std::size_t Rows>
  static std::array<const std::byte*, Rows> take_rows(const row_source& source, cursor& at) {
    std::array<const std::byte*, Rows> rows;
    const std::byte* next = at.next;
    std::size_t left = at.left_in_line;
    if (left > Rows) [[likely]] {
#pragma GCC unroll 8
      for (std::size_t i = 0; i < Rows; ++i, next += source.step) rows[i] = next;
      left -= Rows;
    } else {
#pragma GCC unroll 8
      for (std::size_t i = 0; i < Rows; ++i) {
        rows[i] = next;
        next += source.step;
        if (--left > 0) continue;
        left = source.per_line;
        next += static_cast<std::ptrdiff_t>(source.line_step - left * source.step);
      }
    }
    at.next = next;
    at.left_in_line = left;
    return rows;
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
