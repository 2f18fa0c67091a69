#pragma once

#include <graft/ir/copy.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/lower/options.hpp>
#include <graft/lower/stage_rules.hpp>
#include <graft/pattern/rewrite.hpp>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace graft::lower {

/// The first call of a local function, as a model of its own whose inputs are like that call's.
inline model function_as_model(model m, std::string_view name) {
  ir::infer_shapes(m.graph());
  const ir::node* call = nullptr;
  ir::for_each_node(m.graph(), [&](const ir::node& n) {
    if (call == nullptr && n.op().is(trait::function_call) && n.op().name == name) call = &n;
  });
  if (call == nullptr) fail("the model calls no local function named '", name, '\'');

  const ir::graph& instance = *call->bodies().back();
  model alone;
  static_cast<model_header&>(alone) = m;
  std::vector<ir::value*> inputs(instance.inputs().size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (call->input(i) == nullptr) continue;
    ir::declaration declared{call->input(i)->info.type, call->input(i)->info.shape};
    for (std::size_t axis = 0; declared.shape && axis < declared.shape->size(); ++axis) {
      dim& d = (*declared.shape)[axis];
      if (!d.is_number() && (d.symbol_name().empty() || ir::is_anonymous(d))) d = {};
    }
    inputs[i] = &alone.graph().add_input(instance.inputs()[i]->name, std::move(declared));
  }
  const std::vector<ir::value*> outputs =
      ir::copier{}.copy_contents(instance, inputs, alone.graph(), nullptr);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr) continue;
    alone.graph().add_output(*outputs[i],
                             {instance.output_ports()[i].name, {instance.outputs()[i]->info.type}});
  }
  return alone;
}

/// Puts the body of each local function in the place of its calls.
inline void expand_functions(model& m) {
  bool has_calls = false;
  ir::for_each_node(m.graph(),
                    [&](const ir::node& n) { has_calls = has_calls || n.op().is(trait::function_call); });
  if (has_calls) rewrite(m, inlining_rules(), {.growth_limit = SIZE_MAX / 2});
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
