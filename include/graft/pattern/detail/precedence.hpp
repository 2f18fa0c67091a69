#pragma once

#include <graft/pattern/detail/attempt.hpp>
#include <graft/pattern/detail/decision_tree.hpp>
#include <graft/pattern/detail/rule_plan.hpp>
#include <graft/pattern/detail/search.hpp>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace graft::pattern::detail {

/// Keeps Graft's own rewrites from defeating the user's rules and devices.
template <class Lazy>
class precedence {
 public:
  /// `claimants` are the user's rules that are switched on, of this stage and of later ones.
  precedence(std::vector<const rule_info*> claimants, const node_filter& reserved,
             const rewrite_options& options)
      : claimants_{std::move(claimants)},
        tree_{claimants_, 16 * claimants_.size()},
        reserved_{&reserved},
        options_{&options} {
    for (const rule_info* rule : claimants_)
      reach_ = std::max(reach_, rule->whole_graph ? 0 : depth_of(*rule->pattern));
  }

  /// The user's rule that would fire on a match with all these nodes in it, or null. The last is their root.
  const rule_info* claimant_of(std::span<ir::node* const> nodes) {
    if (claimants_.empty()) return nullptr;
    for (ir::node* root : with_readers({nodes.back()}, reach_)) {
      if (root->output_count() == 0) continue;
      for (const std::size_t candidate : tree_.candidates(*root)) {
        const rule_info& rule = *claimants_[candidate];
        const bool fires = search_.find(rule, *root, [&] {
          return std::ranges::all_of(nodes,
                                     [&](const ir::node* n) { return search_.found().find(n) != nullptr; }) &&
                 trial_of(rule).prepare(nullptr, false).empty();
        });
        if (fires) return &rule;
      }
    }
    return nullptr;
  }

  /// Why a built-in rewrite that is ready has to give way, or nothing.
  std::string objection(const match& found, const attempt<Lazy>& ready) {
    std::vector<ir::node*> consumed;
    std::vector<const rule_info*> origins;
    for (const matched_node& matched : found.nodes) {
      if (matched.shared) continue;
      consumed.push_back(matched.node);
      if (matched.node->origin != nullptr && std::ranges::count(origins, matched.node->origin) == 0)
        origins.push_back(matched.node->origin);
    }
    const std::vector<ir::node*> added = ready.added();
    for (const rule_info* origin : origins) {
      if (recomposes(consumed, added) || undoes(*origin, found, ready))
        return text("it would undo your rule ", origin->name);
    }
    if (found.whole_node && added.empty()) return {};  // Nothing is faster than a constant.
    if (const rule_info* claimant = claimant_of(consumed))
      return text("your rule ", claimant->name, " takes these nodes");
    const auto is_reserved = [&](const ir::node* n) { return *reserved_ && (*reserved_)(*n); };
    // The device keeps the work if the node only gets other operands, or if it takes what several nodes
    // become.
    const auto is_lost = [&](const ir::node* old) {
      return is_reserved(old) && std::ranges::none_of(added, [&](const ir::node* n) {
               const bool succeeds = &n->op() == &old->op() || (added.size() == 1 && consumed.size() > 1);
               return succeeds && !has_internal_attribute(*n) && is_reserved(n);
             });
    };
    if (!added.empty() && std::ranges::any_of(consumed, is_lost))
      return "it would take a node away from your device";
    return {};
  }

 private:
  static bool has_internal_attribute(const ir::node& n) {
    for (std::size_t slot = 0; slot < n.attributes.size(); ++slot) {
      const attribute_spec& spec = n.op().attributes[slot];
      if (spec.since == internal_opset && !spec.is_default(n.attributes[slot])) return true;
    }
    return false;
  }

  /// Adds the nodes within `depth` of these that read them, nearest first, up to a number that keeps time
  /// linear.
  static std::vector<ir::node*> with_readers(std::vector<ir::node*> nodes, std::size_t depth) {
    const std::size_t most = nodes.size() + 128;
    for (std::size_t next = 0; depth-- > 1;) {
      for (const std::size_t end = nodes.size(); next < end; ++next) {
        for (std::size_t i = 0; i < nodes[next]->output_count(); ++i) {
          for (const ir::use& use : nodes[next]->output(i).uses()) {
            if (nodes.size() == most) return nodes;
            if (!use.user->is_sink() && std::ranges::count(nodes, use.user) == 0) nodes.push_back(use.user);
          }
        }
      }
    }
    return nodes;
  }

  attempt<Lazy> trial_of(const rule_info& rule) { return {rule, search_.found(), internal_opset, *options_}; }

  /// Whether a standard operator is made of nothing but nodes that one of the user's rules has spelled out.
  static bool recomposes(std::span<ir::node* const> consumed, std::span<ir::node* const> added) {
    const auto is_new_operator = [&](const ir::node* made) {
      return made->op().domain.empty() &&
             std::ranges::none_of(consumed, [&](const ir::node* n) { return &n->op() == &made->op(); });
    };
    return consumed.size() > 1 &&
           std::ranges::all_of(consumed, [](const ir::node* n) { return n->origin != nullptr; }) &&
           std::ranges::any_of(added, is_new_operator);
  }

  /// Whether the rule would fire again, on the new nodes or on the readers of the results. To see that, the
  /// readers move over for a moment.
  bool undoes(const rule_info& rule, const match& found, const attempt<Lazy>& ready) {
    if (rule.whole_graph) return false;
    std::vector<ir::node*> changed = ready.added();
    std::vector<std::pair<ir::use, ir::value*>> moved;
    for (std::size_t i = 0; i < found.roots.size(); ++i) {
      for (const ir::use& use : found.roots[i]->uses()) moved.emplace_back(use, found.roots[i]);
      found.roots[i]->replace_uses_with(*ready.results()[i]);
    }
    for (const auto& [use, old] : moved) {
      if (!use.user->is_sink()) changed.push_back(use.user);
    }
    const auto is_undone = [&] {
      return std::ranges::any_of(changed,
                                 [&](const ir::node* n) { return search_.found().find(n) != nullptr; }) &&
             trial_of(rule).suits_rule();
    };
    const bool fires = std::ranges::any_of(with_readers(changed, depth_of(*rule.pattern)), [&](ir::node* n) {
      return n->output_count() > 0 && search_.find(rule, *n, is_undone);
    });
    for (const auto& [use, old] : moved) use.user->set_input(use.index, old);
    return fires;
  }

  std::vector<const rule_info*> claimants_;
  decision_tree tree_;
  std::size_t reach_ = 0;
  const node_filter* reserved_;
  const rewrite_options* options_;
  basic_search<Lazy> search_;
};

}  // namespace graft::pattern::detail
