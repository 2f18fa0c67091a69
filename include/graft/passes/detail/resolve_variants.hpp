#pragma once

#include <graft/passes/detail/variant_order.hpp>
#include <graft/passes/precision.hpp>
#include <graft/passes/resolve_variants.hpp>
#include <graft/passes/subgraph_rewrite.hpp>

namespace graft::passes {

template <class>
void resolve_variants::operator()(model& m, pass_context& context) const {
  m.opset = internal_opset;
  // Tuned kernels compute in float32, and so do the rules that may round differently.
  const rewrite_options& rules = context.options().rules;
  const bool may_round_differently = !rules.exact_only && rules.rewrite_limit > 0;
  if (context.options().widen_halves && may_round_differently && widen_floats(m.graph()) > 0)
    subgraph_rewrite{}(m, context);
  context.rewrite(m, {.own = {context.options().variants},
                      .built_in = detail::standard_variants(),
                      .pending = {context.options().fusions}});
}

}  // namespace graft::passes
