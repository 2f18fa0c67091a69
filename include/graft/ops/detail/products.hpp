#pragma once

#include <graft/ops/detail/shape_checks.hpp>
#include <graft/ops/detail/strided_walk.hpp>
#include <graft/simd/gemm.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace graft::ops::detail {

template <class T>
struct strided_matrix {
  const T* data;
  std::size_t row_stride;
  std::size_t column_stride = 1;
};

/// Sets C[m,n] = A[m,k]·B[k,n]. Integers wrap around.
template <class T>
[[gnu::noinline]] void multiply_matrices(std::size_t m, std::size_t n, std::size_t k, strided_matrix<T> a,
                                         strided_matrix<T> b, T* c, std::size_t c_row_stride,
                                         [[maybe_unused]] thread_pool& pool) {
  if constexpr (std::is_same_v<T, float>) {
    simd::gemm(m, n, k, {a.data, a.row_stride, a.column_stride}, {b.data, b.row_stride, b.column_stride}, c,
               c_row_stride, pool);
  } else {
    using number = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    for (std::size_t i = 0; i < m; ++i) {
      T* sums = c + i * c_row_stride;
      std::fill_n(sums, n, T{0});
      for (std::size_t p = 0; p < k; ++p) {
        const auto left = static_cast<number>(a.data[i * a.row_stride + p * a.column_stride]);
        for (std::size_t j = 0; j < n; ++j) {
          const auto right = static_cast<number>(b.data[p * b.row_stride + j * b.column_stride]);
          sums[j] = static_cast<T>(static_cast<number>(sums[j]) + left * right);
        }
      }
    }
  }
}

/// The shape of NumPy's matmul of two inputs.
[[gnu::noinline]] inline symbolic_shape matmul_shape(const node_inference& op, std::size_t left,
                                                     std::size_t right) {
  const std::span<const dim> a = shape_of_least_rank(op, left, 1);
  const std::span<const dim> b = shape_of_least_rank(op, right, 1);
  const std::size_t a_batch = a.size() < 2 ? 0 : a.size() - 2;
  const std::size_t b_batch = b.size() < 2 ? 0 : b.size() - 2;
  require(!differ(a.back(), b[b_batch]), "cannot multiply matrices of shapes ", a, " and ", b);
  symbolic_shape shape = broadcast(a.first(a_batch), b.first(b_batch));
  if (a.size() > 1) shape.push_back(a[a_batch]);
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

/// A matmul as products of an [m,k] and a [k,n] matrix, one for each position in `batch`.
struct matmul_layout {
  std::size_t m = 1;
  std::size_t n = 1;
  std::size_t k;
  extents batch;
  ints a_strides;  ///< In matrices.
  ints b_strides;

  [[gnu::noinline]] matmul_layout(const extents& a, const extents& b) : k{to_size(a.back())} {
    if (b.size() > 1) n = to_size(b.back());
    if (b.size() <= 2) {  // One matrix on the right: all the rows on the left make a single product.
      m = element_count(std::span{a}.first(a.size() - 1));
      return;
    }
    if (a.size() > 1) m = to_size(a[a.size() - 2]);
    const extents a_batch(a.begin(), a.end() - (a.size() > 1 ? 2 : 1));
    const extents b_batch(b.begin(), b.end() - 2);
    batch = a_batch.size() > b_batch.size() ? a_batch : b_batch;
    const extents& shorter = a_batch.size() > b_batch.size() ? b_batch : a_batch;
    for (std::size_t i = 1; i <= shorter.size(); ++i) {
      if (batch[batch.size() - i] == 1) batch[batch.size() - i] = shorter[shorter.size() - i];
    }
    a_strides = broadcast_strides(a_batch, batch.size());
    b_strides = broadcast_strides(b_batch, batch.size());
  }
};

template <class T>
[[gnu::noinline]] void multiply_batches(const matmul_layout& of, const T* a, const T* b, T* c,
                                        thread_pool& pool) {
  for_each_row(of.batch, {of.a_strides, of.b_strides}, [&](const row& r) {
    for (std::size_t i = 0; i < r.size; ++i) {
      multiply_matrices<T>(of.m, of.n, of.k, {a + r.at(0, i) * of.m * of.k, of.k},
                           {b + r.at(1, i) * of.k * of.n, of.n}, c + (r.first + i) * of.m * of.n, of.n, pool);
    }
  });
}

}  // namespace graft::ops::detail
