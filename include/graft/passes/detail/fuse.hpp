#pragma once

#include <graft/passes/detail/fusion_stages.hpp>
#include <graft/passes/fuse.hpp>

namespace graft::passes {

template <class>
void fuse::operator()(model& m, pass_context& context) const {
  m.opset = internal_opset;
  if (const pattern::rule_table& own = context.options().fusions; !own.rules.empty())
    context.run_stage("fuse_own", m, [&] { context.rewrite(m, own); });
  for (const detail::fusion_stage& stage : detail::standard_fusions())
    context.run_stage(stage.name, m, [&] { context.rewrite(m, {.built_in = stage.sets}); });
}

}  // namespace graft::passes
