#pragma once

#include <graft/ir/traverse.hpp>
#include <graft/lower/options.hpp>
#include <graft/lower/stage_rules.hpp>
#include <graft/onnx/opset.hpp>
#include <graft/pattern/rewrite.hpp>

#include <algorithm>
#include <cstdint>
#include <span>

namespace graft::lower {

/// Puts the body of each local function in the place of its calls.
inline void expand_functions(model& m) {
  const auto has_any = [&](trait kind) {
    bool found = false;
    ir::for_each_node(m.graph(), [&](const ir::node& n) { found = found || n.op().is(kind); });
    return found;
  };
  constexpr int spells_all_older_forms = 11;
  if (has_any(trait::spelled_out)) raise_opset(m, spells_all_older_forms);
  if (has_any(trait::function_call)) rewrite(m, inlining_rules(), {.growth_limit = SIZE_MAX / 2});
}

/// Spells out composite operators, but for those that one of `devices` has a kernel for.
inline void expand_composites(model& m, std::span<const device> devices, bool exact_only) {
  const pattern::rule_table expansions = expansion_rules();
  rewrite_options options{.exact_only = exact_only};
  for (const device& own : devices) {
    for (const kernel_set set : own.sets) {
      for (const auto& [op, rule] : expansions.by_root) {
        if (std::any_of(set.begin(), set.end(),
                        [op = op](const kernel_descriptor& k) { return k.op_id == op; }))
          options.disable.emplace_back(expansions.rules[rule]->name);
      }
    }
  }
  rewrite(m, expansions, options);
}

}  // namespace graft::lower
