#pragma once

#include <graft/passes/subgraph_rewrite.hpp>
#include <graft/rules/transpose.hpp>

namespace graft::catalogue::detail {

/// The axes of size 1 in the order of a Transpose, as its operand has them, or with `after` its result.
/// Nothing unless there are some, and the others keep their order.
inline std::optional<ints> unit_axes(const value_info& v, const ints& perm, bool after) {
  if (!v.shape) return std::nullopt;
  ints units;
  ints others_in_order;
  for (std::size_t position = 0; position < perm.size(); ++position) {
    const bool is_unit = same((*v.shape)[to_size(perm[position])], 1);
    (is_unit ? units : others_in_order).push_back(is_unit && after ? to_int(position) : perm[position]);
  }
  return !units.empty() && is_in_order(others_in_order) ? std::optional{units} : std::nullopt;
}

/// A Transpose that moves only axes of size 1, such as that of a pooled image, moves no element.
inline constexpr auto reshape_for_transpose =
    rule<"reshape_for_transpose">(
        transpose(x, attr<"perm"> = p),
        unsqueeze(squeeze(x, apply<unit_axes>(x, p, lit<false>)), apply<unit_axes>(x, p, lit<true>)))
        .last();

}  // namespace graft::catalogue::detail

template <class>
graft::pattern::rule_table graft::passes::layout_rules() {
  return pattern::rules(catalogue::detail::reshape_for_transpose);
}
