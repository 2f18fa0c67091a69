#pragma once

#include <graft/ops/detail/shape_arithmetic.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>

namespace graft::ops::detail {

/// What Slice takes along one axis, after counting from the end and clamping.
struct slice_range {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

inline slice_range clamp_slice(std::int64_t extent, std::int64_t start, std::int64_t end, std::int64_t step) {
  if (extent == 0) return {};
  const std::int64_t top = step > 0 ? extent : extent - 1;
  start = std::clamp<std::int64_t>(start < 0 ? start + extent : start, 0, top);
  end = std::clamp<std::int64_t>(end < 0 ? end + extent : end, step > 0 ? 0 : -1, top);
  if (step > 0) return {start, end > start ? (end - start - 1) / step + 1 : 0};
  return {start, end < start ? (end - start + 1) / step + 1 : 0};
}

/// Exporters write the largest 32- or 64-bit integer for "to the end". No symbolic extent is taken to reach
/// it.
inline constexpr std::int64_t endless = std::numeric_limits<std::int32_t>::max();

/// An extent is not negative, whatever its formula, so neither is a bound in the second half of it.
inline bool counts_from_front(const dim& bound, const dim& extent) {
  return at_least(bound, 0) || at_least(2 * bound + 1, extent);
}

/// A bound counted from the front and at most `top`, but perhaps below 0. Unknown if its sign is.
inline dim slice_position(const dim& bound, const dim& extent, const dim& top) {
  if (at_least(bound, endless) || same(bound, extent)) return top;
  if (counts_from_front(bound, extent)) return smaller(bound, top);
  if (at_least(-endless, bound)) return -1;
  return below(bound, 0) ? bound + extent : dim{};
}

/// The count of `clamp_slice`, on symbols.
[[gnu::noinline]] inline dim slice_extent(const dim& extent, const dim& start, const dim& end,
                                          const dim& step) {
  require(!same(step, 0), "a step is 0");
  if (!step.is_number()) return {};
  if (extent.is_number() && start.is_number() && end.is_number()) {
    return clamp_slice(extent.number(), start.number(), end.number(), step.number()).count;
  }
  if (step.number() < 0) {
    if (step.number() <= -endless) return {};
    const dim last = extent - 1;
    dim first = slice_position(start, extent, last);
    if (!same(first, last)) first = smaller(not_below_zero(first), last);
    return divide_up(not_below_zero(first - larger(slice_position(end, extent, last), -1)), -step.number());
  }
  // A start past the end needs no clamping, as it leaves nothing either way.
  const dim first = counts_from_front(start, extent) && !at_least(start, endless)
                        ? start
                        : slice_position(start, extent, extent);
  const dim stop = slice_position(end, extent, extent);
  const dim length = counts_from_front(first, extent) ? stop - first : smaller(stop - first, stop);
  return divide_up(same(length, extent) ? extent : not_below_zero(length), step.number());
}

}  // namespace graft::ops::detail
