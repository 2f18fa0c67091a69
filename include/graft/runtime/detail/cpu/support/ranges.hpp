#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/detail/pieces.hpp>

#include <algorithm>
#include <cstddef>

namespace graft::cpu::detail {

/// Calls `body(begin, end)` on ranges that cover `count` items, each of which touches about `bytes_each`.
/// The cut depends on the pool, so an item's result must not depend on its range.
[[gnu::noinline]] inline void for_each_range(thread_pool& pool, std::size_t count, std::size_t bytes_each,
                                             function_ref<void(std::size_t, std::size_t)> body) {
  constexpr std::size_t worth_a_thread = std::size_t{64} << 10U;
  const std::size_t most = pool.size() == 1 ? 1 : 2 * pool.size();
  const std::size_t ranges = std::min({most, count, count * bytes_each / worth_a_thread});
  if (ranges <= 1) return body(0, count);
  const std::size_t size = simd::detail::piece_count(count, ranges);
  pool.for_each(simd::detail::piece_count(count, size),
                [&](std::size_t i) { body(i * size, std::min(count, (i + 1) * size)); });
}

}  // namespace graft::cpu::detail
