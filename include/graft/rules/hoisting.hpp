#pragma once

#include <graft/ir/detail/copy.hpp>
#include <graft/ir/prune.hpp>
#include <graft/ops/control_flow.hpp>
#include <graft/rules/detail/common.hpp>
#include <graft/rules/detail/twins.hpp>

#include <vector>

namespace graft::catalogue {
namespace detail {

/// A node that makes an output would leave an Identity behind in each branch.
inline bool may_leave_branch(const ir::node& node) {
  return may_have_twin(node) && may_serve_other_graphs(node) && !makes_output(node);
}

/// A copy in front of `choice` of a node whose only operands from its branch are small constants.
inline ir::node& copy_before(ir::node& choice, const ir::node& node) {
  ir::node& copy = ir::copier{}.copy_node(node, choice.owner(), &choice);
  for (std::size_t i = 0; i < node.inputs().size(); ++i) {
    const ir::value * operand = node.input(i);
    if (operand != nullptr && !operand->owner().encloses(choice.owner()))
      copy.set_input(i, &choice.owner().add_constant(operand->constant(), operand->name));
  }
  for (std::size_t i = 0; i < node.output_count(); ++i) copy.output(i).info = node.output(i).info;
  return copy;
}

inline std::size_t hoist_from(ir::node& choice) {
  ir::graph& first = *choice.bodies()[0];
  ir::graph& second = *choice.bodies()[1];
  earlier_twins in_first;
  for (const ir::node& node : first.nodes()) {
    if (may_leave_branch(node)) in_first.find_or_add(hash_of(node), node.output(), same_computation);
  }
  // For the moment the second branch reads the first one's results, so that their readers match in turn.
  std::vector<ir::node *> common;
  std::vector<ir::node *> unused;
  for (ir::node& node : second.nodes()) {
    if (!may_leave_branch(node)) continue;
    const ir::value * twin = in_first.find(hash_of(node), node.output(), same_computation);
    if (twin == nullptr) continue;
    replace_uses(node, *twin->producer());
    common.push_back(twin->producer());
    unused.push_back(&node);
  }
  for (ir::node * node : common) {
    if (!node->is_used()) continue;  // It matched twice.
    replace_uses(*node, copy_before(choice, *node));
    unused.push_back(node);
  }
  ir::erase_with_operands(std::move(unused), [](const ir::node& /*node*/) {});
  return common.size();
}

/// Inner branches go first, so that a node rises as far as it can.
inline std::size_t hoist_common_nodes(ir::graph& g) {
  std::size_t hoisted = 0;
  for (ir::node& node : g.nodes()) {
    if (node.op().is(trait::function_call)) continue;
    for (const auto& inner : node.bodies()) hoisted += hoist_common_nodes(*inner);
    if (node.is<ops::if_else>() && node.bodies().size() == 2) hoisted += hoist_from(node);
  }
  return hoisted;
}

/// What both branches of an If compute runs either way, so it costs no more in front of it, and fails no more
/// often. What only one computes stays there.
inline constexpr auto hoist_from_branches =
    graph_rule<"hoist_from_branches", whole_model<hoist_common_nodes>>;

inline constexpr auto hoisting_rules = rules(hoist_from_branches);

}  // namespace detail

using detail::hoisting_rules;

}  // namespace graft::catalogue
