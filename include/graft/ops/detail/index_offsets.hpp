#pragma once

#include <graft/ops/detail/copying.hpp>

#include <cstdint>
#include <span>

// What gathering and scattering share: which places in input 0 the indices in input 1 name.
namespace graft::ops::detail {

/// Checks indices that each replace the coordinate along `axis` of their own place.
[[gnu::noinline]] inline void check_element_indices(const node_inference& op, std::int64_t axis) {
  const symbolic_shape& data = op.shape(0);
  const symbolic_shape& indices = op.shape(1, data.size());
  const std::size_t indexed = normalize_axis(axis, data.size());
  for (std::size_t a = 0; a < data.size(); ++a) {
    require(a == indexed || !below(data[a], indices[a]), "indices of shape ", indices, " reach outside ",
            data);
  }
}

/// The offset, in elements, that each such index names.
[[gnu::noinline]] inline ints element_offsets(const node_call& op, std::int64_t axis) {
  const extents& shape = op.shape(0);
  const std::size_t indexed = normalize_axis(axis, shape.size());
  ints offsets = op.input(1).to_vector<std::int64_t>();
  ints strides = row_major_strides(shape);
  const std::int64_t stride = std::exchange(strides[indexed], 0);
  for_each_row(op.shape(1), {strides}, [&](const row& r) {
    for (std::size_t i = 0; i < r.size; ++i) {
      std::int64_t& offset = offsets[r.first + i];
      offset = to_int(r.at(0, i)) + checked_index(offset, shape[indexed]) * stride;
    }
  });
  return offsets;
}

/// The shape of all the slices named by indices whose last axis holds coordinates, if its extent is known.
[[gnu::noinline]] inline std::optional<symbolic_shape> indexed_slices_shape(const node_inference& op,
                                                                            std::int64_t batch_axes) {
  const symbolic_shape& data = op.shape(0);
  symbolic_shape shape = op.shape(1);
  require(batch_axes >= 0 && to_size(batch_axes) < std::min(data.size(), shape.size()), "cannot index ", data,
          " by ", shape, " with ", batch_axes, " batch axes");
  const dim depth = shape.back();
  shape.pop_back();
  if (!depth.is_number()) return std::nullopt;
  require(depth.number() <= to_int(data.size()) - batch_axes, depth, " coordinates are too many for ", data);
  for (std::size_t axis = 0; axis < to_size(batch_axes); ++axis) shape[axis] = unify(shape[axis], data[axis]);
  shape.insert(shape.end(), data.begin() + batch_axes + depth.number(), data.end());
  return shape;
}

/// The number of each such slice, among all those of its size in input 0. The slices must not be empty.
[[gnu::noinline]] inline index_buffer slice_numbers(const node_call& op, std::size_t batch_axes) {
  const std::span<const std::int64_t> data = op.shape(0);
  const std::span<const std::int64_t> coordinates = op.read<std::int64_t>(1);
  const std::size_t depth = to_size(op.shape(1).back());
  index_buffer numbers{extents(op.shape(1).begin(), op.shape(1).end() - 1)};
  const std::size_t batches = element_count(data.first(batch_axes));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = to_int(i / (numbers.size() / batches));
    for (std::size_t k = 0; k < depth; ++k) {
      const std::int64_t extent = data[batch_axes + k];
      numbers[i] = numbers[i] * extent + checked_index(coordinates[i * depth + k], extent);
    }
  }
  return numbers;
}

}  // namespace graft::ops::detail
