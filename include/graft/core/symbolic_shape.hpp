#pragma once

#include <graft/core/dim.hpp>
#include <graft/core/extents.hpp>

#include <optional>
#include <span>
#include <vector>

namespace graft {

/// A shape of known rank. Where even the rank may be unknown, it is wrapped in `std::optional`.
using symbolic_shape = std::vector<dim>;

/// A shape whose dims are these numbers.
[[gnu::noinline]] inline symbolic_shape to_symbolic(std::span<const std::int64_t> shape) {
  return {shape.begin(), shape.end()};
}

/// The numbers, if every dim is one.
[[gnu::noinline]] inline std::optional<extents> to_extents(std::span<const dim> shape) {
  extents numbers;
  numbers.reserve(shape.size());
  for (const dim& d : shape) {
    if (!d.is_number()) return std::nullopt;
    numbers.push_back(d.number());
  }
  return numbers;
}

/// True only if the shapes are certainly equal.
inline bool same(std::span<const dim> a, std::span<const dim> b) {
  if (a.size() != b.size()) return false;
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (!same(a[axis], b[axis])) return false;
  }
  return true;
}

/// The number of elements.
[[gnu::noinline]] inline dim product(std::span<const dim> shape) {
  dim result = 1;
  for (const dim& d : shape) result = result * d;
  return result;
}

/// NumPy's broadcasting. Fails if the shapes certainly do not fit.
[[gnu::noinline]] inline symbolic_shape broadcast(std::span<const dim> a, std::span<const dim> b) {
  const std::span<const dim> longer = a.size() < b.size() ? b : a;
  const std::span<const dim> shorter = a.size() < b.size() ? a : b;
  symbolic_shape result(longer.begin(), longer.end());
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    dim& d = result[longer.size() - shorter.size() + i];
    require(!differ(d, shorter[i]) || same(d, 1) || same(shorter[i], 1), "shapes ", a, " and ", b,
            " do not broadcast");
    d = broadcast(d, shorter[i]);
  }
  return result;
}

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/core/detail/dim_algebra.hpp>
#endif
