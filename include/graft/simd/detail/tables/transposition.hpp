#pragma once

#include <cstddef>

namespace graft::simd::detail {

/// Element (i, j) of `from` becomes element (j, i) of `to`. Rows are contiguous, and strides are in bytes.
struct transposition {
  const std::byte* from;
  std::size_t from_stride;
  std::byte* to;
  std::size_t to_stride;
  std::size_t rows;  ///< Of `from`.
  std::size_t columns;
};

struct transposition_kernels {
  void (*of_8_bits)(const transposition&);
  void (*of_32_bits)(const transposition&);

  template <class Set>
  static const transposition_kernels& of();
};

}  // namespace graft::simd::detail
