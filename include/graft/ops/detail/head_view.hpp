#pragma once

#include <graft/core/symbolic_shape.hpp>
#include <graft/ops/detail/copying.hpp>
#include <graft/ops/movement.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace graft::ops::detail {

/// Where attention finds an operand in an input. It may take `heads` runs of `size` columns from `first` on,
/// which makes the last axis two. Then it reorders the axes.
struct head_view {
  std::int64_t first = 0;
  std::int64_t heads = 0;  ///< With 0, the last axis stays as it is.
  std::int64_t size = 0;
  ints order = {};

  /// As an attribute: the members, in one list.
  [[nodiscard]] ints spelled() const {
    ints all{first, heads, size};
    for (const std::int64_t axis : order) all.push_back(axis);
    return all;
  }

  [[gnu::noinline]] static head_view parse(const ints& all) {
    require(all.size() >= 5 && all[0] >= 0 && all[1] >= 0 && all[2] >= 0, all, " is not a view of heads");
    return {all[0], all[1], all[2], {all.begin() + 3, all.end()}};
  }

  [[nodiscard, gnu::noinline]] symbolic_shape shape_in(symbolic_shape input) const {
    if (heads > 0) {
      require(!input.empty() && !below(input.back(), checked_add(first, checked_multiply(heads, size))),
              "an input of shape ", input, " lacks the columns for the view ", spelled());
      input.back() = heads;
      input.emplace_back(size);
    }
    symbolic_shape shape;
    for (const std::int64_t axis : transpose::order(order, input.size()))
      shape.push_back(input[to_size(axis)]);
    return shape;
  }

  /// An axis of extent 1 has the stride 0, so that it broadcasts.
  [[nodiscard, gnu::noinline]] strided_view elements_in(std::span<const std::int64_t> input) const {
    extents shape{input.begin(), input.end()};
    ints strides = row_major_strides(shape);
    if (heads > 0) {
      shape.back() = heads;
      shape.push_back(size);
      strides.back() = size;
      strides.push_back(1);
    }
    strided_view view{.shape = {}, .strides = {}, .first = heads > 0 ? first : 0};
    for (const std::int64_t axis : order) {
      view.shape.push_back(shape[to_size(axis)]);
      view.strides.push_back(view.shape.back() == 1 ? 0 : strides[to_size(axis)]);
    }
    return view;
  }
};

}  // namespace graft::ops::detail
