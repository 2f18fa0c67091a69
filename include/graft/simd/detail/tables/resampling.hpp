#pragma once

#include <cstddef>

namespace graft::simd::detail {

struct weighted_slice {
  std::size_t index;
  float weight;
};

/// Makes `count` slices of `size` elements. Slice i is the sum of `terms[starts[i]]` up to `terms[starts[i +
/// 1]]`.
struct slice_blend {
  const float* from;
  float* to;
  std::size_t size;
  std::size_t count;
  const std::size_t* starts;
  const weighted_slice* terms;
};

struct resampling_kernels {
  void (*blend)(const slice_blend&);

  template <class Set>
  static const resampling_kernels& of();
};

}  // namespace graft::simd::detail
