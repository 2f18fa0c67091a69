#pragma once

#include <graft/core/thread_pool.hpp>
#include <graft/simd/gemm.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace graft::weights::detail {

inline constexpr std::size_t factor_block = 128;

/// Turns the upper half of a positive definite matrix into R, where RᵀR is the matrix. No pivot goes below
/// its entry of `least_pivots`, which only the rounding of floats could bring about.
inline void factorize(float* a, std::span<const float> least_pivots, thread_pool& pool) {
  const std::size_t n = least_pivots.size();
  std::vector<float> earlier_blocks(std::min(n, factor_block) * n);
  std::vector<float> own_block(n);
  for (std::size_t first = 0; first < n; first += factor_block) {
    const std::size_t height = std::min(factor_block, n - first);
    simd::gemm(height, n - first, first, {a + first, 1, n}, {a + first, n, 1}, &earlier_blocks[first], n,
               pool);
    for (std::size_t i = first; i < first + height; ++i) {
      const float* above = a + first * n + i;
      simd::gemm(1, n - i, i - first, {above, 1, n}, {above, n, 1}, &own_block[i], n, pool);
      const float* earlier = &earlier_blocks[(i - first) * n];
      float* row = a + i * n;
      const float pivot = std::sqrt(std::max(row[i] - earlier[i] - own_block[i], least_pivots[i]));
      const float inverse = 1 / pivot;
      for (std::size_t j = i + 1; j < n; ++j) row[j] = (row[j] - earlier[j] - own_block[j]) * inverse;
      row[i] = pivot;
    }
  }
}

/// Turns the columns x of a row-major matrix with `n` rows into z, where Rᵀz = x for an upper factor R.
inline void whiten(const float* r, std::size_t n, std::span<float> matrix, thread_pool& pool) {
  const std::size_t width = matrix.size() / n;
  float* z = matrix.data();
  std::vector<float> earlier_blocks(std::min(n, factor_block) * width);
  std::vector<float> own_block(width);
  for (std::size_t first = 0; first < n; first += factor_block) {
    const std::size_t height = std::min(factor_block, n - first);
    simd::gemm(height, width, first, {r + first, 1, n}, {z, width, 1}, earlier_blocks.data(), width, pool);
    for (std::size_t i = first; i < first + height; ++i) {
      simd::gemm(1, width, i - first, {r + first * n + i, 1, n}, {z + first * width, width, 1},
                 own_block.data(), width, pool);
      const float* earlier = &earlier_blocks[(i - first) * width];
      const float inverse = 1 / r[i * (n + 1)];
      float* row = z + i * width;
      for (std::size_t j = 0; j < width; ++j) row[j] = (row[j] - earlier[j] - own_block[j]) * inverse;
    }
  }
}

/// Makes each row of a matrix orthogonal to those before it, and of norm 1, or less if little of it is left.
inline void orthonormalize(std::span<float> matrix, std::size_t rows, thread_pool& pool) {
  const std::size_t width = matrix.size() / rows;
  std::vector<float> products(rows * rows);
  simd::gemm(rows, rows, width, {matrix.data(), width, 1}, {matrix.data(), 1, width}, products.data(), rows,
             pool);
  std::vector<float> damping(rows);
  for (std::size_t i = 0; i < rows; ++i) {
    damping[i] = 1e-5F * products[i * (rows + 1)] + 1e-20F;
    products[i * (rows + 1)] += damping[i];
  }
  factorize(products.data(), damping, pool);
  whiten(products.data(), rows, matrix, pool);
}

}  // namespace graft::weights::detail
