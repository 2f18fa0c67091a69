#pragma once

#include <graft/ops/detail/shape_arithmetic.hpp>

#include <algorithm>
#include <span>

// What follows when a symbolic size is 0.
namespace graft::ops::detail {

/// True only if `extent` is 0 wherever `size` is.
inline bool vanishes_with(const dim& extent, const dim& size) {
  using enum graft::detail::dim_operation;
  if (same(extent, size)) return true;
  if (extent.formula() == nullptr) return same(extent, 0);
  const auto is_zero = [&](const auto& factor) {
    if (factor->operation != broadcast && factor->operation != smaller)
      return size.formula()->lone_factor() != nullptr && size.formula()->lone_factor()->key == factor->key;
    const dim whole = graft::detail::dim_of_factor(*factor);
    return same(whole, size) ||
           (whole.is_non_negative() &&
            std::ranges::any_of(factor->operands, [&](const dim& d) { return vanishes_with(d, size); }));
  };
  return std::ranges::all_of(extent.formula()->terms, [&](const graft::detail::dim_term& term) {
    return std::ranges::any_of(term.factors, is_zero);
  });
}

/// True only if a tensor of this shape is empty wherever `size`, which is never negative, is 0.
inline bool is_empty_without(std::span<const dim> shape, const dim& size) {
  using enum graft::detail::dim_operation;
  if (at_least(size, 1)) return true;
  if (size.formula() == nullptr) return false;
  if (std::ranges::any_of(shape, [&](const dim& extent) { return vanishes_with(extent, size); })) return true;

  const auto empties = [&](const dim& part) { return at_least(part, 0) && is_empty_without(shape, part); };
  if (const graft::detail::dim_factor* lone = size.formula()->lone_factor()) {
    if (lone->operation == broadcast || lone->operation == smaller)
      return std::ranges::all_of(lone->operands, empties);
    return (lone->operation == larger || lone->operation == first_nonzero) &&
           std::ranges::any_of(lone->operands, empties);
  }
  // A sum of such products is 0 only if each is, and a product only if one of its factors is.
  const auto each_factor_empties = [&](const graft::detail::dim_term& term) {
    return std::ranges::all_of(
        term.factors, [&](const auto& factor) { return empties(graft::detail::dim_of_factor(*factor)); });
  };
  if (size.is_non_negative() && std::ranges::any_of(size.formula()->terms, each_factor_empties)) return true;
  const dim count = product(shape);
  return same(count / size * size, count);
}

}  // namespace graft::ops::detail
