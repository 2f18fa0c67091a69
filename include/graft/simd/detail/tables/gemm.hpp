#pragma once

#include <cstddef>

namespace graft::simd {

/// A matrix whose element (i, j) is `data[i * row_stride + j * column_stride]`.
struct matrix_view {
  const float* data;
  std::size_t row_stride;
  std::size_t column_stride;
};

namespace detail {

/// C[m,n] = A[m,k]·B[k,n], with no extent zero.
struct product {
  std::size_t m;
  std::size_t n;
  std::size_t k;
  matrix_view a;
  matrix_view b;
  float* c;
  std::size_t c_row_stride;
};

struct gemm_kernels {
  /// `packed` takes this many rows of B at a time. It fixes the order of the sums.
  static constexpr std::size_t depth = 256;

  std::size_t tile_rows;
  std::size_t tile_columns;

  /// Any product. `scratch` holds min(k, depth) * (n rounded up to whole tiles + tile_rows) floats.
  void (*packed)(const product&, float* scratch);
  /// Each row of C as a weighted sum of B's rows, which must be contiguous.
  void (*by_rows)(const product&);
  /// Each element of C as a dot product. A's rows and B's columns must be contiguous.
  void (*by_dots)(const product&);

  template <class Set>
  static const gemm_kernels& of();
};

}  // namespace detail
}  // namespace graft::simd
