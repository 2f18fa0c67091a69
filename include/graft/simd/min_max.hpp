#pragma once

#include <graft/core/extents.hpp>
#include <graft/core/numeric.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/channel_fold.hpp>
#include <graft/simd/float_view.hpp>

#include <cstddef>
#include <vector>

namespace graft::simd {

struct channel_ranges {
  std::vector<float> min;
  std::vector<float> max;
  bool finite = true;  ///< False if any value is NaN or infinite. `min` and `max` then mean nothing.
};

/// The least and the greatest value of each of the `split.extent` channels; 0 for one without elements.
/// A whole tensor is the single channel of `{1, 1, size}`.
template <class = void>
channel_ranges min_max(float_view values, axis_split split, thread_pool& pool) {
  using is = detail::extreme_statistics;
  const detail::channel_totals totals =
      detail::fold_channels(detail::active<detail::channel_kernels>().extremes, {values, split}, pool);
  channel_ranges ranges{std::vector<float>(split.extent), std::vector<float>(split.extent)};
  bool suspect = false;
  for (std::size_t channel = 0; channel < split.extent; ++channel) {
    ranges.min[channel] = static_cast<float>(totals[is::min][channel]);
    ranges.max[channel] = static_cast<float>(totals[is::max][channel]);
    suspect = suspect || !is_finite(totals[is::sum][channel]);
  }
  // A sum of huge values may merely have overflowed.
  for (std::size_t i = 0; suspect && ranges.finite && i < values.size(); ++i)
    ranges.finite = is_finite(values[i]);
  return ranges;
}

#ifdef GRAFT_COMPILED
extern template channel_ranges min_max<>(float_view, axis_split, thread_pool&);
#endif

}  // namespace graft::simd
