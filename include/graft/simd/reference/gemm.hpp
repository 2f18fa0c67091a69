#pragma once

#include <graft/simd/detail/tables/gemm.hpp>

#include <cstddef>

namespace graft::simd::reference {

/// What `simd::gemm` computes, summed in double.
inline void gemm(std::size_t m, std::size_t n, std::size_t k, matrix_view a, matrix_view b, float* c,
                 std::size_t c_row_stride) {
  for (std::size_t row = 0; row < m; ++row) {
    for (std::size_t column = 0; column < n; ++column) {
      double sum = 0;
      for (std::size_t i = 0; i < k; ++i) {
        sum += double{a.data[row * a.row_stride + i * a.column_stride]} *
               b.data[i * b.row_stride + column * b.column_stride];
      }
      c[row * c_row_stride + column] = static_cast<float>(sum);
    }
  }
}

}  // namespace graft::simd::reference
