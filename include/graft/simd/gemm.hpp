#pragma once

#include <graft/core/thread_pool.hpp>
#include <graft/simd/detail/pieces.hpp>
#include <graft/simd/detail/tables/gemm.hpp>

#include <cstddef>

namespace graft::simd {

/// Sets C[m,n] = A[m,k]·B[k,n], to the same bytes at any thread count. C must not overlap A or B.
template <class = void>
void gemm(std::size_t m, std::size_t n, std::size_t k, matrix_view a, matrix_view b, float* c,
          std::size_t c_row_stride, thread_pool& pool);

}  // namespace graft::simd

#ifndef GRAFT_COMPILED
#include <graft/simd/detail/gemm_blocks.hpp>
#endif
