#pragma once

#include <graft/core/element_type.hpp>
#include <graft/core/extents.hpp>
#include <graft/pattern/detail/testing/choices.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

/// Random types, shapes and axes.
namespace graft::pattern::detail::testing {

inline element_type draw_type(dice& roll, type_set allowed) {
  allowed = allowed & types::all;
  require(!allowed.empty(), "no element type suits all the operators");
  const bool unusual = roll.one_in(2);
  std::size_t skipped = roll.below(to_size(allowed.size()));
  for (const element_type usual : {element_type::float32, element_type::int64}) {
    if (!unusual && allowed.contains(usual)) return usual;
  }
  for (; skipped > 0; --skipped) allowed = allowed - allowed.front();
  return allowed.front();
}

/// Kernels, and the rules that are written for them, change their ways at the widths of vectors and tiles.
inline std::int64_t draw_edge(dice& roll) {
  return roll.among({7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257});
}

inline std::int64_t draw_extent(dice& roll, std::int64_t usual_most) {
  return roll.one_in(16) ? draw_edge(roll) : roll.between(1, usual_most);
}

/// Square shapes let a wrong axis run, and the others let it show.
inline extents draw_shape(dice& roll, std::int64_t least_rank = 0, std::int64_t most_rank = 5) {
  const std::int64_t rank =
      std::clamp(roll.among({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5}), least_rank, most_rank);
  const bool square = roll.one_in(4);
  const bool empty = roll.one_in(40);
  extents shape(to_size(rank));
  for (std::int64_t& extent : shape) extent = roll.between(1, rank < 3 ? 6 : rank < 5 ? 4 : 3);
  if (square && rank > 0) shape.assign(shape.size(), std::int64_t{shape[0]});
  if (rank > 0 && roll.one_in(10))
    shape[shape.size() - 1 - (roll.one_in(2) ? roll.below(shape.size()) : 0)] = draw_edge(roll);
  if (empty && rank > 0) shape[roll.below(shape.size())] = 0;
  return shape;
}

/// A shape that broadcasts to `full` and does not enlarge it.
inline extents draw_narrower(dice& roll, const extents& full) {
  enum class kept : std::uint8_t { none, all, one, some };
  const auto axes = roll.among<kept>({kept::none, kept::all, kept::one, kept::one, kept::some});
  const std::size_t chosen = roll.below(std::max<std::size_t>(full.size(), 1));
  const bool keeps_rank = roll.one_in(3);
  extents shape = full;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (axes == kept::none || (axes == kept::one && i != chosen) || (axes == kept::some && roll.one_in(2)))
      shape[i] = 1;
  }
  while (!keeps_rank && !shape.empty() && shape[0] == 1) shape.erase(shape.begin());
  return shape;
}

/// A shape that broadcasts with `other`, and now and then enlarges it.
inline extents draw_partner(dice& roll, extents other) {
  if (roll.one_in(6)) {
    for (std::int64_t& extent : other) extent = extent == 1 ? roll.between(1, 3) : extent;
    if (roll.one_in(2)) other.insert(other.begin(), roll.between(1, 3));
  }
  return draw_narrower(roll, other);
}

/// `count` of the candidates, in their order or any other.
inline ints draw_subset(dice& roll, ints candidates, std::size_t count) {
  require(count <= candidates.size(), "there are too few axes");
  for (std::size_t i = 0; i < count; ++i)
    std::swap(candidates[i], candidates[i + roll.below(candidates.size() - i)]);
  candidates.resize(count);
  return candidates;
}

/// From the last to the first, because most operators favour the last.
inline ints all_axes(std::size_t rank) {
  ints axes;
  while (rank > 0) axes.push_back(to_int(--rank));
  return axes;
}

/// Counts some of the axes from the end.
inline ints respell(dice& roll, ints axes, std::size_t rank) {
  for (std::int64_t& axis : axes) axis -= roll.one_in(3) ? to_int(rank) : 0;
  return axes;
}

inline ints draw_axes(dice& roll, std::size_t rank, std::size_t count) {
  ints axes = all_axes(rank);
  if (count <= rank && !roll.one_in(2)) axes.resize(count);
  return respell(roll, draw_subset(roll, axes, count), rank);
}

/// Another shape with as many elements, most often made by splitting and joining neighbouring axes.
inline extents draw_regrouping(dice& roll, const extents& shape) {
  extents factors;
  for (const std::int64_t extent : shape) {
    const bool splits = extent > 2 && extent % 2 == 0 && roll.one_in(2);
    if (splits) factors.push_back(2);
    factors.push_back(splits ? extent / 2 : extent);
  }
  if (roll.one_in(4)) factors = draw_subset(roll, factors, factors.size());
  extents regrouped;
  for (const std::int64_t factor : factors) {
    if (regrouped.empty() || !roll.one_in(3)) regrouped.push_back(1);
    regrouped.back() *= factor;
  }
  if (roll.one_in(4)) regrouped.insert(regrouped.begin() + roll.between(0, to_int(regrouped.size())), 1);
  return regrouped;
}

}  // namespace graft::pattern::detail::testing
