#pragma once

#include <graft/core/thread_pool.hpp>

#include <cstddef>
#include <vector>

namespace graft::simd {

/// The most that some threads can do in a second together, on the instruction set in use.
struct peak_rates {
  /// Bytes read in a second.
  struct read_rate {
    std::size_t footprint;  ///< The size of the buffer, which decides what cache holds it, if any.
    double bytes;
  };

  double float_multiply_adds = 0;
  double int8_multiply_adds = 0;
  std::vector<read_rate> reads;  ///< By rising footprint. The last is the speed of memory.

  /// The rate for the largest buffer that is no larger than `footprint`, or else for the smallest.
  [[nodiscard]] double bytes_read(std::size_t footprint) const {
    double rate = reads.at(0).bytes;
    for (const read_rate& each : reads) rate = each.footprint <= footprint ? each.bytes : rate;
    return rate;
  }
};

/// Takes a fraction of a second, and 256 MiB.
template <class = void>
peak_rates measure_peaks(thread_pool& pool);

}  // namespace graft::simd

#ifndef GRAFT_COMPILED
#include <graft/simd/detail/peak_trials.hpp>
#endif
