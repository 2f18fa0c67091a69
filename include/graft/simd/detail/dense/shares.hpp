#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/detail/pieces.hpp>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>

namespace graft::simd::detail {

struct index_range {
  std::size_t first;
  std::size_t last;  ///< One beyond.

  [[nodiscard]] std::size_t size() const { return last - first; }

  /// One of `count` parts that differ in size by at most 1.
  [[nodiscard]] index_range part(std::size_t index, std::size_t count) const {
    return {first + size() * index / count, first + size() * (index + 1) / count};
  }

  /// Visits the fewest such parts of at most `limit`.
  void for_each_part(std::size_t limit, function_ref<void(index_range)> visit) const {
    const std::size_t count = piece_count(size(), limit);
    for (std::size_t i = 0; i < count; ++i) visit(part(i, count));
  }

  /// Cuts at each multiple of `period`, and visits (which period, the range within it).
  void for_each_period(std::size_t period, function_ref<void(std::size_t, index_range)> visit) const {
    for (std::size_t at = first / period; at * period < last; ++at)
      visit(at, {std::max(first, at * period) - at * period, std::min(last - at * period, period)});
  }
};

/// The threads of a run, and each one's scratch memory.
struct workers {
  thread_pool* pool;
  std::span<std::byte* const> scratch_by_seat;

  [[nodiscard]] std::byte* scratch() const {
    return scratch_by_seat.empty() ? nullptr : scratch_by_seat[pool->seat()];
  }
};

/// A product cut into a rectangle for each thread. No sum's order depends on the cut, so it may suit the
/// pool.
class shares {
 public:
  /// Below this many multiplications of words, sharing costs more than it saves.
  static constexpr std::size_t least_work = std::size_t{1} << 17U;

  /// Each thread reads all of one operand, so it is the larger that should be divided.
  shares(std::size_t rows, std::size_t panels, bool weights_are_larger, std::size_t work, std::size_t threads)
      : rows_{0, rows}, panels_{0, panels} {
    threads = std::clamp<std::size_t>(work / least_work, 1, threads);
    if (rows < threads || (weights_are_larger && (panels >= 8 * threads || rows < 4 * threads))) {
      across_ = std::min(threads, panels);
    } else if (weights_are_larger) {
      across_ = std::gcd(threads, panels);
    }
    down_ = std::min(rows, threads / across_);
  }

  [[nodiscard]] std::size_t most_rows() const { return piece_count(rows_.size(), down_); }

  void for_each(thread_pool& pool, function_ref<void(index_range rows, index_range panels)> work) const {
    pool.for_each(down_ * across_, [&](std::size_t i) {
      work(rows_.part(i / across_, down_), panels_.part(i % across_, across_));
    });
  }

 private:
  index_range rows_;
  index_range panels_;
  std::size_t down_ = 1;
  std::size_t across_ = 1;
};

}  // namespace graft::simd::detail
