#pragma once

#include <graft/simd/detail/dense/panel_product.hpp>
#include <graft/simd/detail/kernels/lanes.hpp>

#include <cstddef>
#include <cstdint>

// Walks over rows and blocks of vectors. All must be inlined: a block has to stay in registers, and g++ drops
// a call that only prefetches.
namespace graft::simd::detail {

/// Calls `visit(first, lanes)` for each vector of a row of this size.
template <class Set, class Visit>
[[gnu::always_inline]] inline void for_each_piece(std::size_t size, Visit visit) {
  constexpr std::size_t width = lanes<Set>::width;
  std::size_t first = 0;
  for (; first + width <= size; first += width) visit(first, width);
  if (first < size) visit(first, size - first);
}

/// Calls `visit(t, row, column, lanes)` for each vector of a block whose last column of vectors has `last`
/// lanes. Unless the loop is unrolled, g++ -O2 keeps the block in memory.
template <class Set, std::size_t Rows, std::size_t Vectors, class Visit>
[[gnu::always_inline]] inline void for_each_vector(std::size_t last, Visit visit) {
  constexpr std::size_t width = lanes<Set>::width;
#pragma GCC unroll 32
  for (std::size_t t = 0; t < Rows * Vectors; ++t)
    visit(t, t / Vectors, t % Vectors * width, t % Vectors == Vectors - 1 ? last : width);
}

/// Calls `visit(t, address, lanes)` likewise, for a block in memory whose rows are `stride` apart.
template <class Set, std::size_t Rows, std::size_t Vectors, class T, class Visit>
[[gnu::always_inline]] inline void for_each_vector_at(T* row, std::size_t stride, std::size_t last,
                                                      Visit visit) {
  for_each_vector<Set, Rows, Vectors>(last, [&](auto t, auto i, auto j, auto count) {
    if (i > 0 && j == 0) row += stride;
    if (j == 0) asm("" : "+r"(row));  // Or g++ computes each address apart, and runs out of registers.
    visit(t, row + j, count);
  });
}

/// Starts to fetch `Size` bytes at `base + offset` to the second-level cache. They may lie outside any
/// buffer.
template <class Set, std::size_t Size>
[[gnu::always_inline]] inline void fetch_range(const void* base, std::size_t offset) {
#pragma GCC unroll 32
  for (std::size_t i = 0; i < Size; i += cache_line_size) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic past the end would be undefined
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + offset + i), 0,
                       2);
  }
}

}  // namespace graft::simd::detail
