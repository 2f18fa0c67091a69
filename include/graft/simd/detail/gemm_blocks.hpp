#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/simd/detail/pieces.hpp>
#include <graft/simd/gemm.hpp>
#include <graft/simd/isa.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>

#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/gemm.hpp>
#endif

namespace graft::simd {
namespace detail {

/// Calls `kernel` on each block of `rows` by `columns` elements of C.
inline void for_each_block(const product& whole, std::size_t rows, std::size_t columns, thread_pool& pool,
                           function_ref<void(const product&)> kernel) {
  const std::size_t down = piece_count(whole.m, rows);
  pool.for_each(down * piece_count(whole.n, columns), [&](std::size_t index) {
    const std::size_t row = index % down * rows;
    const std::size_t column = index / down * columns;
    product block = whole;
    block.m = std::min(rows, whole.m - row);
    block.n = std::min(columns, whole.n - column);
    block.a.data += row * whole.a.row_stride;
    block.b.data += column * whole.b.column_stride;
    block.c += row * whole.c_row_stride + column;
    kernel(block);
  });
}

/// The packed kernel sums each element in one order however C is cut, so the cut may suit the pool.
inline void multiply_packed(const gemm_kernels& kernels, const product& whole, thread_pool& pool) {
  constexpr std::size_t cached_columns = 192;
  constexpr std::size_t cache_line = 64;
  const std::size_t threads = pool.size();
  std::size_t across = piece_count(whole.n, cached_columns);
  if (whole.n >= whole.m) across = piece_count(across, threads) * threads;
  const std::size_t down = across % threads == 0 || across > 4 * threads ? 1 : threads;
  const std::size_t columns = even_piece(whole.n, across, kernels.tile_columns);
  const std::size_t size =
      std::min(whole.k, gemm_kernels::depth) * (columns + kernels.tile_rows) * sizeof(float);

  for_each_block(whole, even_piece(whole.m, down, kernels.tile_rows), columns, pool,
                 [&](const product& block) {
                   std::size_t space = size + cache_line;
                   // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would fill it with zeros
                   const auto scratch = std::make_unique_for_overwrite<float[]>(space / sizeof(float));
                   void* start = scratch.get();
                   kernels.packed(block, static_cast<float*>(std::align(cache_line, size, start, space)));
                 });
}

inline void multiply(const product& whole, thread_pool& any_pool) {
  constexpr std::size_t thin = 2;
  constexpr std::size_t thin_block = 512;
  constexpr std::size_t worth_waking_threads = std::size_t{1} << 20U;
  const auto& kernels = active<gemm_kernels>();
  thread_pool& pool = whole.m * whole.n * whole.k < worth_waking_threads ? thread_pool::serial() : any_pool;

  if (std::min(whole.m, whole.n) <= thin && whole.a.column_stride == 1 && whole.b.row_stride == 1) {
    for_each_block(whole, thin_block, thin_block, pool, kernels.by_dots);
  } else if (whole.m <= thin && whole.b.column_stride == 1) {
    for_each_block(whole, thin, thin_block, pool, kernels.by_rows);
  } else {
    multiply_packed(kernels, whole, pool);
  }
}

}  // namespace detail

template <class>
void gemm(std::size_t m, std::size_t n, std::size_t k, matrix_view a, matrix_view b, float* c,
          std::size_t c_row_stride, thread_pool& pool) {
  if (m == 0 || n == 0) return;
  if (k == 0) {
    for (std::size_t row = 0; row < m; ++row) std::fill_n(c + row * c_row_stride, n, 0.0F);
    return;
  }
  detail::multiply({m, n, k, a, b, c, c_row_stride}, pool);
}

}  // namespace graft::simd
