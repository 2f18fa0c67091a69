#pragma once

#include <graft/core/error.hpp>
#include <graft/core/numeric.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft {

/// ONNX's list of integers.
using ints = std::vector<std::int64_t>;

/// The shape of an actual tensor. Empty for a scalar.
using extents = ints;

/// The product of `shape`. Fails on a negative extent, or if those other than 0 overflow, so no stride does.
[[gnu::noinline]] inline std::size_t element_count(std::span<const std::int64_t> shape) {
  std::int64_t count = 1;
  bool is_empty = false;
  for (const std::int64_t extent : shape) {
    require(extent >= 0, "the shape ", shape, " has a negative extent");
    is_empty = is_empty || extent == 0;
    if (extent != 0) count = checked_multiply(count, extent);
  }
  return is_empty ? 0 : to_size(count);
}

/// An ONNX axis, which counts from the end when negative, as an index below `rank`.
[[gnu::noinline]] inline std::size_t normalize_axis(std::int64_t axis, std::size_t rank) {
  require(axis >= -to_int(rank) && axis < to_int(rank), "axis ", axis, " is out of range for rank ", rank);
  return to_size(axis < 0 ? axis + to_int(rank) : axis);
}

/// The distance, in elements, between neighbours along each axis of a row-major tensor.
[[gnu::noinline]] inline ints row_major_strides(std::span<const std::int64_t> shape) {
  ints strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = checked_multiply(strides[axis - 1], shape[axis - 1]);
  }
  return strides;
}

/// A row-major tensor seen as [outer, extent, inner] around one of its axes.
struct axis_split {
  std::size_t outer = 1;
  std::size_t extent = 1;
  std::size_t inner = 1;
};

/// The sizes before, at and after an axis.
[[gnu::noinline]] inline axis_split split_at(std::span<const std::int64_t> shape, std::size_t axis) {
  return {element_count(shape.first(axis)), to_size(shape[axis]), element_count(shape.subspan(axis + 1))};
}

}  // namespace graft
