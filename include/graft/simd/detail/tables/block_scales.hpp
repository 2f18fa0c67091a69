#pragma once

#include <cstddef>

namespace graft::simd::detail {

/// Blocks of a weight side by side: element i of block b is number `i * count + b`.
struct block_tile {
  static constexpr std::size_t count = 16;

  float* values;  ///< They are overwritten.
  const float* importance;
  std::size_t length;
  float lowest_code;  ///< Further from 0 than the highest.
  float highest_code;
};

struct block_scale_kernels {
  /// For each block, the scale with the least Σ importance · error². It may be negative, so that the largest
  /// value can have the side with more codes. A block of zeros gets 0. Unless `zero_points` is null, it finds
  /// those too.
  void (*fit)(const block_tile&, float* scales, float* zero_points);

  template <class Set>
  static const block_scale_kernels& of();
};

}  // namespace graft::simd::detail
