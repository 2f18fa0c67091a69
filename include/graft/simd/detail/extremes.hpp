#pragma once

#include <graft/simd/detail/channel_fold.hpp>
#include <graft/simd/min_max.hpp>

#include <cstddef>
#include <vector>

namespace graft::simd {

template <class>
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

}  // namespace graft::simd
