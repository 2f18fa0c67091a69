#pragma once

#include <graft/passes/subgraph_rewrite.hpp>
#include <graft/rules/transpose.hpp>

namespace graft::catalogue::detail {

inline ir::value* with_unit_axes_moved(rewriter& builder, ir::value& v, const ints& perm) {
  if (!v.info.shape) return nullptr;
  ints others_in_order;
  ints units_before;
  ints units_after;
  for (std::size_t position = 0; position < perm.size(); ++position) {
    const bool is_unit = same((*v.info.shape)[to_size(perm[position])], 1);
    (is_unit ? units_before : others_in_order).push_back(perm[position]);
    if (is_unit) units_after.push_back(to_int(position));
  }
  if (units_before.empty() || !is_in_order(others_in_order)) return nullptr;
  ir::value* squeezed = builder.add<ops::squeeze>({&v, builder.constant(tensor::list(units_before))});
  return builder.add<ops::unsqueeze>({squeezed, builder.constant(tensor::list(units_after))});
}

/// A Transpose that moves only axes of size 1, such as that of a pooled image, moves no element.
inline constexpr auto reshape_for_transpose =
    rule<"reshape_for_transpose">(transpose(x, attr<"perm"> = p), apply<with_unit_axes_moved>(x, p))
        .last()
        .example(x = shaped<-1, 1, 1, 3>, p = list<0, 3, 1, 2>);

}  // namespace graft::catalogue::detail

template <class>
graft::pattern::rule_table graft::passes::layout_rules() {
  return pattern::rules(catalogue::detail::reshape_for_transpose);
}
