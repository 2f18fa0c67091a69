#pragma once

#include <graft/core/extents.hpp>
#include <graft/core/function_ref.hpp>

#include <array>
#include <cstdint>
#include <vector>

namespace graft::ops::detail {

/// A run of consecutive output elements, and where up to three sources have theirs.
struct row {
  static constexpr std::size_t most_sources = 3;

  std::size_t first = 0;
  std::size_t size = 1;
  std::array<std::int64_t, most_sources> offsets{};
  std::array<std::int64_t, most_sources> steps{};

  /// The index in `source` of the row's element `i`.
  [[nodiscard]] std::size_t at(std::size_t source, std::size_t i) const {
    return to_size(offsets[source] + to_int(i) * steps[source]);
  }
};

/// Walks a row-major `shape` in the longest rows possible, through sources with strides of their own.
/// All the index arithmetic of broadcasting, transposing and slicing is here, compiled once.
[[gnu::noinline]] inline void for_each_row(const extents& shape, std::initializer_list<ints> strides,
                                           function_ref<void(const row&)> visit) {
  std::vector<row> axes;  // Innermost first; neighbours merge where every source steps evenly across both.
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 0) return;
    if (shape[axis] == 1) continue;
    row next{.size = to_size(shape[axis])};
    bool merges = !axes.empty();
    for (std::size_t s = 0; s < strides.size(); ++s) {
      next.steps[s] = strides.begin()[s][axis];
      merges = merges && next.steps[s] == axes.back().steps[s] * to_int(axes.back().size);
    }
    if (merges) {
      axes.back().size *= next.size;
    } else {
      axes.push_back(next);
    }
  }

  row current = axes.empty() ? row{} : axes[0];
  for (std::size_t axis = 0; axis == 0 || axis < axes.size(); current.first += current.size) {
    visit(current);
    for (axis = 1; axis < axes.size(); ++axis) {
      row& outer = axes[axis];  // Its `first` counts the position along that axis.
      const bool wraps = ++outer.first == outer.size;
      for (std::size_t s = 0; s < row::most_sources; ++s)
        current.offsets[s] += outer.steps[s] * (wraps ? 1 - to_int(outer.size) : 1);
      if (!wraps) break;
      outer.first = 0;
    }
  }
}

/// The strides that read a tensor of `shape` as if it were broadcast to `rank` axes.
[[gnu::noinline]] inline ints broadcast_strides(const extents& shape, std::size_t rank) {
  ints strides(rank, 0);
  std::int64_t stride = 1;
  for (std::size_t i = 1; i <= shape.size(); ++i) {
    if (shape[shape.size() - i] != 1) strides[rank - i] = stride;
    stride *= shape[shape.size() - i];
  }
  return strides;
}

}  // namespace graft::ops::detail
