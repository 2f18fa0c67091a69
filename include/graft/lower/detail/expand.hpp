#pragma once

#include <graft/ir/traverse.hpp>
#include <graft/lower/detail/lowering_rules.hpp>
#include <graft/lower/options.hpp>
#include <graft/onnx/contrib.hpp>
#include <graft/onnx/opset.hpp>
#include <graft/pattern/rewrite.hpp>

#include <cstdint>

namespace graft::lower {

/// Puts the body of each local function in the place of its calls.
inline void expand_functions(model& m) {
  const auto has_any = [&](trait kind) {
    return ir::has_node(m.graph(), [&](const ir::node& n) { return n.op().is(kind); });
  };
  inline_contrib(m);
  constexpr int spells_all_older_forms = 11;
  if (has_any(trait::spelled_out)) raise_opset(m, spells_all_older_forms);
  if (has_any(trait::function_call))
    pattern::detail::drive(m, {.built_in = {inlining_rules()}}, {.growth_limit = SIZE_MAX / 2});
}

/// Spells out composite operators, but for those that your rules or devices take.
inline void expand_composites(model& m, const pass_options& options) {
  constexpr int first_with_channel_scales = 13;
  if (ir::has_node(m.graph(), [](const ir::node& n) { return n.op().name.starts_with("QLinear"); }))
    raise_opset(m, first_with_channel_scales);
  const pattern::detail::rule_plan plan{.built_in = {expansion_rules()},
                                        .pending = {options.rewrites, options.variants, options.fusions},
                                        .reserved = options.reserved};
  pattern::detail::drive(m, plan, {.exact_only = options.rules.exact_only});
}

}  // namespace graft::lower
