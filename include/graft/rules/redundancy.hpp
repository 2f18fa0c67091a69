#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ir/prune.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/rules/detail/common.hpp>
#include <graft/rules/detail/twins.hpp>

#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

namespace graft::catalogue {
namespace detail {

inline std::size_t erase_dead_code(ir::graph& g) {
  std::vector<ir::node *> dead;
  for (ir::node& node : g.nodes()) {
    if (ir::is_dead(node)) dead.push_back(&node);
  }
  std::size_t erased = 0;
  ir::erase_with_operands(std::move(dead), [&](const ir::node& /*node*/) { ++erased; });
  for (auto next = g.sources().begin(); next != g.sources().end();) {
    ir::value& source = *next++;
    if (!source.is_initializer() || !source.uses().empty()) continue;
    g.erase(source);
    ++erased;
  }
  return erased;
}

inline constexpr auto remove_dead_code = graph_rule<"remove_dead_code", erase_dead_code>;

/// A copy of a constant in the innermost graph that encloses both it and `other`.
inline ir::value& lifted(const ir::value& constant, const ir::graph& other) {
  ir::graph * home = &constant.owner();
  while (!home->encloses(other)) home = &home->parent()->owner();
  return home->add_constant(constant.constant(), constant.name);
}

inline std::size_t merge_equal_constants(ir::graph& main) {
  constant_twins weights;
  std::unordered_map<const ir::value *, ir::value *> kept;  // By the first of each set of twins.
  std::vector<ir::value *> replaced;
  const auto replace = [&](ir::value& old, ir::value& twin) {
    old.replace_uses_with(twin);
    replaced.push_back(&old);
    return &twin;
  };
  std::size_t merged = 0;
  ir::for_each_written_graph(main, [&](ir::graph& g) {
    constant_twins small_ones;
    for (ir::value& source : g.sources()) {
      if (!source.is_initializer() || source.is_output()) continue;
      ir::value * first = (is_small_constant(source) ? small_ones : weights).find_or_add(source);
      if (first == nullptr) continue;
      ir::value *& twin = kept.try_emplace(first, first).first->second;
      if (!twin->owner().encloses(g)) twin = replace(*twin, lifted(*twin, g));
      // A nameless constant was in no file: it stands for an attribute of an old opset, or a rule just made
      // it.
      if (!source.name.empty() && !twin->name.empty()) ++merged;
      if (twin->name.empty()) twin->name = source.name;
      replace(source, *twin);
    }
  });
  for (ir::value * old : replaced) old->owner().erase(*old);
  return merged;
}

/// By type, shape and bits. Subgraphs share their weights with each other and with the graphs around them.
inline constexpr auto merge_duplicate_constants =
    graph_rule<"merge_duplicate_constants", whole_model<merge_equal_constants>>.example(
        reshape(x, a) + reshape(y, b), x = shaped<2, 3>, y = shaped<6>, a = list<-1>, b = list<-1>);

/// What one graph has computed so far, and the graphs around it before they entered it.
class available_values {
 public:
  explicit available_values(const available_values * enclosing) : enclosing_{enclosing} {}

  /// The node whose results `node` repeats, or null.
  const ir::node * find_or_add(const ir::node& node) {
    const ir::value * twin =
        find_or_add(&available_values::computations_, hash_of(node), node, same_computation);
    if (const value_info& result = node.output().info;
        twin == nullptr && node.output_count() == 1 && is_known_size(result))
      twin = find_or_add(&available_values::sizes_, hash_of(result), node, same_size);
    return twin != nullptr ? twin->producer() : nullptr;
  }

 private:
  const ir::value * find_or_add(earlier_twins available_values::*table, std::uint64_t hash,
                                const ir::node& node, earlier_twins::equality are_twins) {
    for (const auto * outer = enclosing_; outer != nullptr && may_serve_other_graphs(node);
         outer = outer->enclosing_) {
      if (const ir::value * twin = (outer->*table).find(hash, node.output(), are_twins)) return twin;
    }
    return (this->*table).find_or_add(hash, node.output(), are_twins);
  }

  const available_values * enclosing_;
  earlier_twins computations_;
  earlier_twins sizes_;
};

/// An output needs a node of its own. In a subgraph, Identity at least saves the work.
inline bool pass_readers_on(ir::node& node, const ir::node& twin) {
  if (makes_output(node) && (&twin.owner() == &node.owner() || node.is<ops::identity>())) return false;
  for (std::size_t i = 0; i < node.output_count(); ++i) {
    ir::value * result = &twin.output(i);
    if (node.output(i).is_output()) result = ir::builder{node}.add<ops::identity>({result});
    node.output(i).replace_uses_with(*result);
  }
  return true;
}

inline void bypass_repeats(ir::graph& g, const available_values * enclosing,
                           std::vector<ir::node *>& bypassed) {
  available_values available{enclosing};
  for (ir::node& node : g.nodes()) {
    if (may_have_twin(node)) {
      const ir::node * twin = available.find_or_add(node);
      if (twin != nullptr && pass_readers_on(node, *twin)) bypassed.push_back(&node);
    } else if (!node.op().is(trait::function_call)) {
      for (const auto& inner : node.bodies()) bypass_repeats(*inner, &available, bypassed);
    }
  }
}

inline std::size_t merge_equal_nodes(ir::graph& main) {
  std::vector<ir::node *> merged;
  bypass_repeats(main, nullptr, merged);
  // A twin that was itself merged by size has readers again, for now.
  std::erase_if(merged, [](const ir::node * node) { return node->is_used(); });
  const std::size_t count = merged.size();
  std::ranges::reverse(merged);  // The first goes first, since a later one may take its whole subgraph along.
  ir::erase_with_operands(std::move(merged), [](const ir::node& /*node*/) {});
  return count;
}

/// Equal operators on equal operands, and any two ways to compute the same sizes. A subgraph reuses what the
/// graphs around it have computed.
inline constexpr auto merge_common_subexpressions =
    graph_rule<"merge_common_subexpressions", whole_model<merge_equal_nodes>>  //
        .example((x + y) * (y + x))
        .example(shape_of(x) + shape_of(relu(x)), x = shaped<-1, 3>);

inline constexpr auto redundancy_rules =
    rules(remove_dead_code, merge_duplicate_constants, merge_common_subexpressions);

}  // namespace detail

using detail::redundancy_rules;

}  // namespace graft::catalogue
