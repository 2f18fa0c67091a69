#pragma once

#include <graft/simd/detail/kernels/lanes.hpp>
#include <graft/simd/detail/tables/gemm.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// A block of B is packed into panels, one tile wide, that stay in the second-level cache. A strip of A, one
/// tile high, stays in the first while it passes over them, and each tile of C is summed in registers.
template <class Set>
class packed_gemm {
  using v = lanes<Set>;
  using floats = typename v::floats;

 public:
  static constexpr std::size_t tile_rows = v::registers == 16 ? 6 : 8;
  static constexpr std::size_t tile_columns = 2 * v::width;

  [[gnu::flatten]] static void run(const product& p, float* scratch) {
    const std::size_t panels = (p.n + tile_columns - 1) / tile_columns;
    for (std::size_t start = 0; start < p.k; start += gemm_kernels::depth) {
      const std::size_t depth = std::min(gemm_kernels::depth, p.k - start);
      pack_panels({p.b.data + start * p.b.row_stride, p.b.row_stride, p.b.column_stride}, depth, p.n,
                  scratch);
      for (std::size_t row = 0; row < p.m; row += tile_rows) {
        const std::size_t rows = std::min(tile_rows, p.m - row);
        matrix_view a{p.a.data + row * p.a.row_stride + start * p.a.column_stride, p.a.row_stride,
                      p.a.column_stride};
        if (a.column_stride != 1) a = pack_strip(a, rows, depth, scratch + panels * tile_columns * depth);
        multiply_strip<tile_rows>(
            rows, {a, scratch, depth, p.c + row * p.c_row_stride, p.c_row_stride, p.n, start != 0});
      }
    }
  }

 private:
  struct strip {
    matrix_view a;
    const float* panel;
    std::size_t depth;
    float* c;
    std::size_t c_row_stride;
    std::size_t columns;
    bool accumulate;
  };

  static void pack_panels(matrix_view b, std::size_t depth, std::size_t columns, float* to) {
    const std::size_t copied = b.column_stride == 1 ? columns - columns % tile_columns : 0;
    for (std::size_t i = 0; i < depth; ++i) {
      for (std::size_t j = 0; j < copied; j += tile_columns) {
        const float* from = b.data + i * b.row_stride + j;
        v::load(from).store_unaligned(to + j * depth + i * tile_columns);
        v::load(from + v::width).store_unaligned(to + j * depth + i * tile_columns + v::width);
      }
    }
    for (std::size_t first = copied; first < columns; first += tile_columns) {
      float* panel = to + first * depth;
      const std::size_t count = std::min(tile_columns, columns - first);
      if (count < tile_columns) std::fill_n(panel, depth * tile_columns, 0.0F);
      for (std::size_t j = 0; j < count; ++j) {
        const float* column = b.data + (first + j) * b.column_stride;
#pragma GCC unroll 4
        for (std::size_t i = 0; i < depth; ++i) panel[i * tile_columns + j] = column[i * b.row_stride];
      }
    }
  }

  /// Contiguous rows of A are read where they lie. Any others would take a cache line per element.
  static matrix_view pack_strip(matrix_view a, std::size_t rows, std::size_t depth, float* to) {
    for (std::size_t j = 0; j < depth; ++j) {
      for (std::size_t i = 0; i < rows; ++i)
        to[j * rows + i] = a.data[i * a.row_stride + j * a.column_stride];
    }
    return {to, 1, rows};
  }

  template <std::size_t Rows>
  static void multiply_strip(std::size_t rows, strip s) {
    if constexpr (Rows > 1) {
      if (rows < Rows) return multiply_strip<Rows - 1>(rows, s);
    }
    for (; s.columns > tile_columns; s.columns -= tile_columns) {
      multiply_tile<Rows, 2>(s);
      s.panel += s.depth * tile_columns;
      s.c += tile_columns;
    }
    if (s.columns > v::width) return multiply_tile<Rows, 2>(s);
    multiply_tile<Rows, 1>(s);
  }

  // Unless told to unroll, g++ -O2 keeps the sums in memory.
  template <std::size_t Rows, std::size_t Vectors>
  [[gnu::noinline, gnu::flatten]] static void multiply_tile(const strip& s) {
    std::array<floats, Rows * Vectors> sums;
#pragma GCC unroll 16
    for (std::size_t t = 0; t < Rows * Vectors; ++t) sums[t] = floats(0.0F);
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Rows; ++i) __builtin_prefetch(s.c + i * s.c_row_stride, 1);

#pragma GCC unroll 2
    for (std::size_t step = 0; step < s.depth; ++step) {
      const float* a = s.a.data + step * s.a.column_stride;
      const float* b = s.panel + step * tile_columns;
#pragma GCC unroll 16
      for (std::size_t t = 0; t < Rows * Vectors; ++t) {
        sums[t] = v::multiply_add(floats(a[t / Vectors * s.a.row_stride]),
                                  v::load(b + t % Vectors * v::width), sums[t]);
      }
    }

    if (s.columns < Vectors * v::width) {
      std::array<float, Rows * Vectors * v::width> tile;
#pragma GCC unroll 16
      for (std::size_t t = 0; t < Rows * Vectors; ++t) sums[t].store_unaligned(&tile[t * v::width]);
      return store_edge(s, tile.data(), Rows, Vectors * v::width);
    }
    const strip out = s;  // A copy, since a vector store may alias anything.
#pragma GCC unroll 16
    for (std::size_t t = 0; t < Rows * Vectors; ++t) {
      float* c = out.c + t / Vectors * out.c_row_stride + t % Vectors * v::width;
      (out.accumulate ? v::load(c) + sums[t] : sums[t]).store_unaligned(c);
    }
  }

  [[gnu::noinline]] static void store_edge(const strip& s, const float* tile, std::size_t rows,
                                           std::size_t tile_stride) {
    for (std::size_t i = 0; i < rows; ++i) {
      float* c = s.c + i * s.c_row_stride;
      const float* sums = tile + i * tile_stride;
      for (std::size_t j = 0; j < s.columns; ++j) c[j] = s.accumulate ? c[j] + sums[j] : sums[j];
    }
  }
};

/// Products that use each element of the larger operand so seldom that packing it would not pay.
template <class Set>
class thin_gemm {
  using v = lanes<Set>;
  using floats = typename v::floats;
  static constexpr std::size_t group = 4;

 public:
  [[gnu::flatten]] static void by_rows(const product& p) {
    for (std::size_t row = 0; row < p.m; ++row) {
      std::fill_n(p.c + row * p.c_row_stride, p.n, 0.0F);
      std::size_t first = 0;
      for (; first + group <= p.k; first += group) add_rows<group>(p, row, first);
      for (; first < p.k; ++first) add_rows<1>(p, row, first);
    }
  }

  [[gnu::flatten]] static void by_dots(const product& p) {
    std::size_t first = 0;
    for (; first + group <= p.n; first += group) dot_columns<group>(p, first);
    for (; first < p.n; ++first) dot_columns<1>(p, first);
  }

 private:
  template <std::size_t Count>
  static void add_rows(product p, std::size_t row, std::size_t first) {
    const float* b = p.b.data + first * p.b.row_stride;
    float* c = p.c + row * p.c_row_stride;
    std::array<float, Count> weights;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < Count; ++i) {
      weights[i] = p.a.data[row * p.a.row_stride + (first + i) * p.a.column_stride];
    }
    std::size_t j = 0;
    for (; j + v::width <= p.n; j += v::width) {
      floats sum = v::load(c + j);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < Count; ++i) {
        sum = v::multiply_add(floats(weights[i]), v::load(b + i * p.b.row_stride + j), sum);
      }
      sum.store_unaligned(c + j);
    }
    for (; j < p.n; ++j) {
      for (std::size_t i = 0; i < Count; ++i) c[j] += weights[i] * b[i * p.b.row_stride + j];
    }
  }

  template <std::size_t Count>
  static void dot_columns(const product& p, std::size_t first) {
    const float* b = p.b.data + first * p.b.column_stride;
    const std::size_t whole = p.k - p.k % v::width;
    for (std::size_t row = 0; row < p.m; ++row) {
      const float* a = p.a.data + row * p.a.row_stride;
      std::array<floats, Count> sums;
#pragma GCC unroll 4
      for (std::size_t j = 0; j < Count; ++j) sums[j] = floats(0.0F);
      for (std::size_t i = 0; i < whole; i += v::width) {
#pragma GCC unroll 4
        for (std::size_t j = 0; j < Count; ++j) {
          sums[j] = v::multiply_add(v::load(a + i), v::load(b + j * p.b.column_stride + i), sums[j]);
        }
      }
#pragma GCC unroll 4
      for (std::size_t j = 0; j < Count; ++j) {
        float sum = v::sum(sums[j]);
        for (std::size_t i = whole; i < p.k; ++i) sum += a[i] * b[j * p.b.column_stride + i];
        p.c[row * p.c_row_stride + first + j] = sum;
      }
    }
  }
};

template <class Set>
const gemm_kernels& gemm_kernels::of() {
  static constexpr gemm_kernels table{packed_gemm<Set>::tile_rows, packed_gemm<Set>::tile_columns,
                                      packed_gemm<Set>::run, thin_gemm<Set>::by_rows,
                                      thin_gemm<Set>::by_dots};
  return table;
}

}  // namespace graft::simd::detail
