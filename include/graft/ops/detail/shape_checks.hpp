#pragma once

#include <graft/ops/inference.hpp>

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string_view>

// Checks that shape functions share. Each accepts an omitted input, and whatever might turn out to fit.
namespace graft::ops::detail {

/// An unknown dim in `expected` matches any extent.
[[gnu::noinline]] inline void expect_shape(const node_inference& op, std::size_t index,
                                           std::span<const dim> expected) {
  if (!op.has_input(index) || !op.input(index).shape) return;
  const symbolic_shape& found = op.shape(index);
  bool fits = found.size() == expected.size();
  for (std::size_t axis = 0; fits && axis < found.size(); ++axis) fits = !differ(found[axis], expected[axis]);
  require(fits, "input ", index, " must have shape ", expected, ", but has ", found);
}

inline void expect_shape(const node_inference& op, std::size_t index, std::initializer_list<dim> expected) {
  expect_shape(op, index, std::span{expected});
}

[[gnu::noinline]] inline symbolic_shape& set_shape(value_info& output, std::initializer_list<dim> shape) {
  return output.shape.emplace(shape);
}

/// The input has to broadcast to `target` without widening it.
[[gnu::noinline]] inline void expect_broadcast(const node_inference& op, std::size_t index,
                                               std::span<const dim> target) {
  if (!op.has_input(index) || !op.input(index).shape) return;
  const symbolic_shape& found = op.shape(index);
  bool fits = found.size() <= target.size();
  for (std::size_t i = 1; fits && i <= found.size(); ++i) {
    const dim& extent = found[found.size() - i];
    fits = same(extent, 1) || !differ(extent, target[target.size() - i]);
  }
  require(fits, "input ", index, " of shape ", found, " does not broadcast to ", target);
}

[[gnu::noinline]] inline void expect_one_element(const node_inference& op, std::size_t index) {
  if (!op.has_input(index) || !op.input(index).shape) return;
  require(!differ(product(op.shape(index)), 1), "input ", index, " must be a single element, but has shape ",
          op.shape(index));
}

[[gnu::noinline]] inline const symbolic_shape& shape_of_least_rank(const node_inference& op,
                                                                   std::size_t index, std::size_t rank) {
  require(op.shape(index).size() >= rank, "input ", index, " must have rank ", rank,
          " or more, but has shape ", op.shape(index));
  return op.shape(index);
}

/// The size of each of the `parts` that `whole` is cut into.
[[gnu::noinline]] inline dim equal_part(const dim& whole, std::int64_t parts, const char* whole_name,
                                        const char* parts_name) {
  require(parts > 0 && (!whole.is_number() || whole.number() % parts == 0), whole, " ", whole_name,
          " cannot be divided into ", parts, " ", parts_name);
  return whole / parts;
}

}  // namespace graft::ops::detail
