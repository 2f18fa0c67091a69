#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/simd/detail/tables/peaks.hpp>
#include <graft/simd/isa.hpp>
#include <graft/simd/peaks.hpp>

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <span>
#include <vector>

namespace graft::bench {

inline double cpu_seconds(function_ref<void()> work) {
  const auto now = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
  };
  const double start = now();
  work();
  return now() - start;
}

/// Runs a kernel and its baseline in turn on this thread, since a machine's speed drifts. The counter `ratio`
/// is the median of the baseline's time over the kernel's, and `rate` is `work` over the kernel's median
/// time.
inline void race(benchmark::State& state, double work, function_ref<void()> kernel,
                 function_ref<void()> baseline) {
  std::vector<double> ratios;
  std::vector<double> times;
  while (state.KeepRunning()) {
    const double baseline_time = cpu_seconds(baseline);
    times.push_back(cpu_seconds(kernel));
    ratios.push_back(baseline_time / times.back());
    state.SetIterationTime(times.back());
  }
  std::sort(ratios.begin(), ratios.end());
  std::sort(times.begin(), times.end());
  state.counters["ratio"] = ratios[ratios.size() / 2];
  state.counters["rate"] = work / times[times.size() / 2];
  state.SetLabel(to_string(isa()));
}

/// Bell-shaped, about as wide as a transformer's weights.
inline std::vector<float> made_up_weights(std::size_t count) {
  std::uint32_t state = 1;
  std::vector<float> values(count);
  for (float& value : values) {
    for (int term = 0; term < 4; ++term) {
      state = state * 1664525U + 1013904223U;
      value += (static_cast<float>(state >> 8U) * 0x1p-24F - 0.5F) * 0.07F;
    }
  }
  return values;
}

/// The limits of one core, as baselines.
inline const simd::detail::peak_kernels& peaks() {
  return simd::detail::active<simd::detail::peak_kernels>();
}

inline void read_through(std::span<const std::byte> bytes) { peaks().read(bytes.data(), bytes.size()); }

}  // namespace graft::bench
