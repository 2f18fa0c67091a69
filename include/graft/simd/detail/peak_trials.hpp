#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/simd/detail/tables/peaks.hpp>
#include <graft/simd/isa.hpp>
#include <graft/simd/peaks.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <limits>

#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/peaks.hpp>
#endif

namespace graft::simd {
namespace detail {

/// Every thread does `share`. Of several trials the fastest counts, as other work only ever slows one down.
inline double best_rate(thread_pool& pool, std::size_t work_of_each, function_ref<void(std::size_t)> share) {
  using clock = std::chrono::steady_clock;
  constexpr int trials = 7;
  double least = std::numeric_limits<double>::max();
  for (int trial = 0; trial < trials; ++trial) {
    const clock::time_point start = clock::now();
    pool.for_each(pool.size(), share);
    least = std::min(least, std::chrono::duration<double>{clock::now() - start}.count());
  }
  return static_cast<double>(pool.size() * work_of_each) / least;
}

}  // namespace detail

template <class>
peak_rates measure_peaks(thread_pool& pool) {
  constexpr std::size_t multiply_adds = std::size_t{1} << 27U;
  constexpr std::size_t smallest = std::size_t{16} << 10U;
  constexpr std::size_t largest = std::size_t{256} << 20U;
  constexpr std::size_t least_read = std::size_t{32} << 20U;  // Enough to dwarf waking the threads.
  const auto& loops = detail::active<detail::peak_kernels>();
  const auto products = [&](auto multiply) {
    return detail::best_rate(pool, multiply_adds, [&](std::size_t /*thread*/) { multiply(multiply_adds); });
  };
  peak_rates peaks{products(loops.multiply_floats), products(loops.multiply_codes), {}};

  const writable_bytes buffer = os::allocate_huge_pages(largest);
  std::memset(buffer.bytes.data(), 1, largest);
  for (std::size_t footprint = smallest; footprint <= largest; footprint *= 2) {
    constexpr std::size_t page = 4096;
    const std::size_t part = std::max(footprint / pool.size() / page * page, page);
    const std::size_t passes = std::max<std::size_t>(least_read / footprint, 1);
    peaks.reads.push_back({footprint, detail::best_rate(pool, passes * part, [&](std::size_t thread) {
                             for (std::size_t pass = 0; pass < passes; ++pass)
                               loops.read(&buffer.bytes[thread * part], part);
                           })});
  }
  return peaks;
}

}  // namespace graft::simd
