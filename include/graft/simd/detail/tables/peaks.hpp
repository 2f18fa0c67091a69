#pragma once

#include <cstddef>

namespace graft::simd::detail {

/// Loops that do one thing and nothing else, so that no kernel can be faster.
struct peak_kernels {
  /// At least `count` multiply-adds, on registers alone.
  void (*multiply_floats)(std::size_t count);
  /// The same for 8-bit codes, with the best instructions that do not saturate.
  void (*multiply_codes)(std::size_t count);
  /// Reads memory in order, but for less than 256 bytes at its end.
  void (*read)(const std::byte* data, std::size_t size);

  template <class Set>
  static const peak_kernels& of();
};

}  // namespace graft::simd::detail
