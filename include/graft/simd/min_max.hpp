#pragma once

#include <graft/core/extents.hpp>
#include <graft/core/numeric.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/detail/pieces.hpp>
#include <graft/simd/float_view.hpp>

#include <vector>

namespace graft::simd {

/// The least and the greatest value of each channel.
struct channel_ranges {
  std::vector<float> min;
  std::vector<float> max;
  bool finite = true;  ///< False if any value is NaN or infinite. `min` and `max` then mean nothing.
};

/// The least and the greatest value of each of the `split.extent` channels; 0 for one without elements.
/// A whole tensor is the single channel of `{1, 1, size}`.
template <class = void>
channel_ranges min_max(float_view values, axis_split split, thread_pool& pool);

}  // namespace graft::simd

#ifndef GRAFT_COMPILED
#include <graft/simd/detail/extremes.hpp>
#endif
