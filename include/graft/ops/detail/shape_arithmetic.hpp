#pragma once

#include <graft/ops/inference.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

// What shape functions share to reason about symbolic sizes and the tensors that list them.
namespace graft::ops::detail {

inline dim lowest_value(const dim& d);

inline dim lowest_value(const graft::detail::dim_factor& factor) {
  using enum graft::detail::dim_operation;
  if (!factor.operation || factor.operation == broadcast || factor.operation == first_nonzero) return 0;
  const dim a = lowest_value(factor.operands[0]);
  const dim b = lowest_value(factor.operands[1]);
  if (factor.operation == smaller) return graft::smaller(a, b);
  if (factor.operation == larger) return a.is_unknown() ? b : b.is_unknown() ? a : graft::larger(a, b);
  if (factor.operands[1].is_number() && b.number() > 0) return a / b;
  return a.is_non_negative() && b.is_non_negative() ? 0 : dim{};
}

/// A number that `d` is never below, or unknown.
inline dim lowest_value(const dim& d) {
  if (d.formula() == nullptr) return d;
  dim total = 0;
  for (const graft::detail::dim_term& term : d.formula()->terms) {
    if (term.coefficient < 0 && !term.factors.empty()) return {};
    dim bound = term.coefficient;
    for (const auto& factor : term.factors) {
      const dim lowest = lowest_value(*factor);
      if (term.factors.size() > 1 && !lowest.is_non_negative()) return {};
      bound = bound * lowest;
    }
    total = total + bound;
  }
  return total;
}

/// True only if `a >= b` whatever the symbols are.
[[gnu::noinline]] inline bool at_least(const dim& a, const dim& b) {
  return a.is_number() && b.is_number() ? a.number() >= b.number() : lowest_value(a - b).is_non_negative();
}

/// True only if `a < b` whatever the symbols are.
[[gnu::noinline]] inline bool below(const dim& a, const dim& b) {
  return a.is_number() && b.is_number() ? a.number() < b.number() : at_least(b - a, 1);
}

inline dim not_below_zero(const dim& d) { return at_least(d, 0) ? d : larger(d, 0); }

/// The quotient rounded up, for a positive `divisor`.
[[gnu::noinline]] inline dim divide_up(const dim& n, std::int64_t divisor) {
  if (n.is_number()) return ceil_divide(n.number(), divisor);
  const dim quotient = n / divisor;
  return same(quotient * divisor, n) ? quotient : (n + (divisor - 1)) / divisor;
}

/// `d` as an extent. Fails if it is certainly negative.
inline const dim& checked_extent(const dim& d) {
  require(!below(d, 0), "the extent ", d, " is negative");
  return d;
}

// Dims turn unknown when they overflow. For the extent of an output, that is an error.
inline dim extent_sum(const dim& a, const dim& b) {
  return a.is_number() && b.is_number() ? checked_add(a.number(), b.number()) : a + b;
}
inline dim extent_product(const dim& a, const dim& b) {
  return a.is_number() && b.is_number() ? checked_multiply(a.number(), b.number()) : a * b;
}

/// The entries of an input that lists integers, such as a shape or axes, provided that its length is known.
[[gnu::noinline]] inline std::optional<std::vector<dim>> listed(const node_inference& op, std::size_t index) {
  const value_info& list = op.input(index);
  require(list.rank().value_or(1) <= 1, "input ", index, " must be a list, but is ", list);
  return list.constant ? to_symbolic(list.constant.values<std::int64_t>()) : list.followed();
}

/// The value of an integer or boolean input that has one element.
[[gnu::noinline]] inline dim lone_value(const node_inference& op, std::size_t index) {
  const value_info& input = op.input(index);
  require(!input.shape || !differ(product(*input.shape), 1), "input ", index,
          " must have one element, but is ", input);
  const std::optional<std::vector<dim>> value = input.followed();
  return value && value->size() == 1 ? value->front() : dim{};
}

/// `axes` as indices below `rank`, in their order. Fails if one repeats.
[[gnu::noinline]] inline std::vector<std::size_t> distinct_axes(const ints& axes, std::size_t rank) {
  std::vector<std::size_t> result;
  for (const std::int64_t axis : axes) {
    const std::size_t index = normalize_axis(axis, rank);
    require(std::count(result.begin(), result.end(), index) == 0, "the axes ", axes, " name one axis twice");
    result.push_back(index);
  }
  return result;
}

/// 0, 1, ... up to `count`.
[[gnu::noinline]] inline ints first_integers(std::size_t count) {
  ints all(count);
  for (std::size_t i = 0; i < count; ++i) all[i] = to_int(i);
  return all;
}

/// Whether `info` is a short integer or boolean tensor, whose contents are worth following.
inline bool is_followed(const value_info& info) { return info.followed().has_value(); }

/// Gives the output the contents of input 0, for operators that keep the order of the elements.
[[gnu::noinline]] inline void keep_contents(const node_inference& op) {
  const std::optional<std::vector<dim>> slots = op.output().followed();
  if (!slots) return;
  std::optional<std::vector<dim>> contents = op.input(0).followed();
  if (contents && contents->size() == slots->size()) op.output().contents = std::move(contents);
}

}  // namespace graft::ops::detail
