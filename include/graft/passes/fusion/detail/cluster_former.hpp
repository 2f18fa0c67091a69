#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ir/prune.hpp>
#include <graft/ops/detail/cluster_steps.hpp>
#include <graft/ops/internal/cluster.hpp>
#include <graft/passes/fusion_options.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::passes::detail {

/// Gathers a graph's elementwise nodes into clusters with one result each. Going backwards, a node joins the
/// cluster that holds all its readers, or else starts one. No work is repeated, but for a DequantizeLinear:
/// each cluster that reads one reads its codes instead, which are a quarter of the size.
class cluster_former {
 public:
  cluster_former(ir::graph& g, const fusion_options& options)
      : options_{&options}, cluster_of_(g.node_id_limit(), none), is_invariant_(g.node_id_limit()) {
    for (const ir::node& n : g.nodes()) {
      is_invariant_[n.id()] = n.op().is(trait::pure) && n.bodies().empty() &&
                              std::all_of(n.inputs().begin(), n.inputs().end(),
                                          [&](const ir::value * v) { return is_invariant(v); });
    }
    for (auto n = g.nodes().rbegin(); n != g.nodes().rend(); ++n) {
      if (may_fuse(*n) && !n->is<ops::dequantize_linear>()) place(*n);
    }
  }

  /// Returns the number of clusters that it made.
  std::size_t fuse() && {
    std::size_t made = 0;
    for (members& cluster : clusters_) {
      add_decoders(cluster);
      if (cluster.size() < std::max<std::size_t>(options_->min_cluster_size, 1)) continue;
      std::reverse(cluster.begin(), cluster.end());
      replace(cluster);
      ++made;
    }
    return made;
  }

 private:
  using members = std::vector<ir::node *>;
  static constexpr std::size_t none = SIZE_MAX;
  /// Keeps the blocks of a cluster's inputs and live values within the cache.
  static constexpr std::size_t most_members = 32;

  static std::optional<ops::detail::cluster_step> step_of(const ir::node& n) {
    std::vector<element_type> types;
    for (const ir::value * input : n.inputs()) {
      if (input != nullptr && (input->info.type == element_type::unknown || !input->info.shape))
        return std::nullopt;
      types.push_back(input != nullptr ? input->info.type : element_type::unknown);
    }
    if (n.output_count() != 1 || !n.output().info.shape) return std::nullopt;
    return ops::detail::step_of({n.op().id, n.attributes, types, n.output().info.type});
  }

  /// Such a node is left for hoisting to load time.
  [[nodiscard]] bool is_invariant(const ir::value * v) const {
    return v == nullptr || v->constant() || (v->producer() != nullptr && is_invariant_[v->producer()->id()]);
  }

  [[nodiscard]] bool may_fuse(const ir::node& n) const {
    if (!options_->allows(n.op().name) || !step_of(n) || is_invariant_[n.id()] ||
        (options_->excluded && options_->excluded(n)))
      return false;
    if (!n.is<ops::quantize_linear>() && !n.is<ops::dequantize_linear>() && !n.is<ops::clip>()) return true;
    // Their other inputs do not broadcast, so they have to be single elements that add no axis.
    return std::all_of(n.inputs().begin() + 1, n.inputs().end(), [&](const ir::value * v) {
      return v == nullptr || (same(product(*v->info.shape), 1) && v->info.rank() <= n.input(0)->info.rank());
    });
  }

  /// In a cluster, a value would be computed again for each element that it is broadcast to.
  static bool is_broadcast(std::span<const dim> part, std::span<const dim> whole) {
    for (std::size_t i = 1; i <= whole.size(); ++i) {
      if ((i > part.size() || same(part[part.size() - i], 1)) && !same(whole[whole.size() - i], 1))
        return true;
    }
    return false;
  }

  void place(ir::node& n) {
    const std::span<const ir::use> uses = n.output().uses();
    if (uses.empty()) return;
    std::size_t cluster = cluster_of_[uses[0].user->id()];
    const bool joins = cluster != none && clusters_[cluster].size() < most_members &&
                       std::all_of(uses.begin(), uses.end(),
                                   [&](const ir::use& u) { return cluster_of_[u.user->id()] == cluster; }) &&
                       !is_broadcast(*n.output().info.shape, *clusters_[cluster][0]->output().info.shape);
    if (!joins) {
      cluster = clusters_.size();
      clusters_.emplace_back();
    }
    clusters_[cluster_of_[n.id()] = cluster].push_back(&n);
  }

  void add_decoders(members& cluster) const {
    for (std::size_t i = 0, count = cluster.size(); i < count; ++i) {
      for (const ir::value * input : cluster[i]->inputs()) {
        ir::node * maker = input != nullptr ? input->producer() : nullptr;
        if (maker != nullptr && maker->is<ops::dequantize_linear>() && may_fuse(*maker) &&
            std::find(cluster.begin(), cluster.end(), maker) == cluster.end()) {
          cluster.push_back(maker);
        }
      }
    }
  }

  static void replace(const members& cluster) {
    std::vector<ir::value *> values;
    const auto number_of = [&](const ir::value * v) {
      return std::find(values.begin(), values.end(), v) - values.begin();
    };
    for (auto member = cluster.begin(); member != cluster.end(); ++member) {
      for (ir::value * input : (*member)->inputs()) {
        const bool is_outside =
            input != nullptr && std::find(cluster.begin(), member, input->producer()) == member;
        if (is_outside && to_size(number_of(input)) == values.size()) values.push_back(input);
      }
    }
    const std::vector<ir::value *> inputs = values;
    ops::detail::cluster_program program;
    for (ir::node * member : cluster) {
      for (ops::detail::cluster_operand& operand : program.emplace_back(step_of(*member).value()).operands) {
        if (operand.value != ops::detail::cluster_operand::none)
          operand.value = number_of(member->input(to_size(operand.value)));
      }
      values.push_back(&member->output());
    }

    ir::node& root = *cluster.back();
    ops::detail::spelled_program spelled = ops::detail::spell(program);
    ir::value * fused = ir::builder{root}.add<ops::elementwise_cluster>(
        inputs, attr<"steps"> = std::move(spelled.steps), attr<"operands"> = std::move(spelled.operands),
        attr<"immediates"> = std::move(spelled.immediates));
    fused->producer()->name = root.name;
    fused->name = root.output().name;
    fused->declared = root.output().declared;
    root.output().replace_uses_with(*fused);
    ir::erase_with_operands({&root}, [](const ir::node& /*erased*/) {});
  }

  const fusion_options * options_;
  std::vector<std::size_t> cluster_of_;  ///< By node id.
  std::vector<bool> is_invariant_;
  std::vector<members> clusters_;  ///< Each starts with its root, and goes backwards.
};

}  // namespace graft::passes::detail
