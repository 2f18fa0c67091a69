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
        options_{.growth_limit = SIZE_MAX / 2, .pool = options.pool} {
    for (const rule_info* rule : claimants_)
      reach_ = std::max(reach_, rule->whole_graph ? 0 : depth_of(*rule->pattern));
  }

  [[nodiscard]] bool is_claimed(ir::node& n) { return is_reserved(&n) || !claims_on({&n}, SIZE_MAX).empty(); }

  /// Why a built-in rewrite that is ready has to give way, or nothing.
  std::string objection(const match& found, const attempt<Lazy>& ready) {
    const auto has_origin = [](const matched_node& m) { return m.node->origin != nullptr; };
    if (claimants_.empty() && !*reserved_ && std::ranges::none_of(found.nodes, has_origin)) return {};
    const std::vector<ir::node*> gone = nodes_that_go(found);
    const std::vector<ir::node*> added = ready.added();

    std::vector<const rule_info*> origins;
    for (const ir::node* n : gone) {
      if (n->origin == nullptr || std::ranges::count(origins, n->origin) > 0) continue;
      if (recomposes(gone, added) ||
          fires_afterwards(*origins.emplace_back(n->origin), found, ready, nullptr))
        return text("it would undo your rule ", n->origin->name);
    }
    if (added.empty()) return {};  // Nothing is faster than no node.

    for (const claim& taken : claims_on(gone, ready.first_node_id())) {
      if (!fires_afterwards(*taken.rule, found, ready, taken.root))
        return text("it would spoil a match of your rule ", taken.rule->name);
    }
    // The device keeps the work if the node only gets other operands, or if it takes what several nodes
    // become.
    const auto is_lost = [&](const ir::node* old) {
      return is_reserved(old) && std::ranges::none_of(added, [&](const ir::node* n) {
               const bool succeeds = &n->op() == &old->op() || (added.size() == 1 && gone.size() > 1);
               return succeeds && !has_internal_attribute(*n) && is_reserved(n);
             });
    };
    return std::ranges::any_of(gone, is_lost) ? "it would take a node away from your device" : "";
  }

 private:
  struct claim {
    const rule_info* rule;
    const ir::node* root;
  };

  [[nodiscard]] bool is_reserved(const ir::node* n) const { return *reserved_ && (*reserved_)(*n); }

  /// A shared node goes too, with its last reader.
  static std::vector<ir::node*> nodes_that_go(const match& found) {
    std::vector<ir::node*> gone;
    const auto goes = [&](const ir::node* n) { return std::ranges::count(gone, n) > 0; };
    for (auto matched = found.nodes.rbegin(); matched != found.nodes.rend(); ++matched) {
      bool stays = false;
      for (std::size_t i = 0; matched->shared && i < matched->node->output_count(); ++i)
        stays = stays || !std::ranges::all_of(matched->node->output(i).uses(), goes, &ir::use::user);
      if (!stays && !goes(matched->node)) gone.push_back(matched->node);
    }
    return gone;
  }

  /// Where the user's rules would fire on one of these nodes. Those from the id `first_draft` on do not
  /// count.
  std::vector<claim> claims_on(const std::vector<ir::node*>& nodes, std::size_t first_draft) {
    std::vector<claim> claims;
    if (claimants_.empty()) return claims;
    const auto is_matched = [&](const ir::node* n) { return search_.found().find(n) != nullptr; };
    for (ir::node* root : with_readers(nodes, reach_)) {
      if (root->output_count() == 0 || root->id() >= first_draft) continue;
      for (const std::size_t candidate : tree_.candidates(*root)) {
        const rule_info& rule = *claimants_[candidate];
        const auto fires = [&] {
          return std::ranges::any_of(nodes, is_matched) &&
                 trial_of(rule).prepare(nullptr, false, first_draft).empty();
        };
        if (search_.find(rule, *root, fires)) claims.push_back({&rule, root});
      }
    }
    return claims;
  }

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

  attempt<Lazy> trial_of(const rule_info& rule) { return {rule, search_.found(), internal_opset, options_}; }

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

  /// Whether a rule would fire after the rewrite: on the new nodes, or else at `root` or, without one, on any
  /// reader of the results. To see that, the readers move over for a moment.
  bool fires_afterwards(const rule_info& rule, const match& found, const attempt<Lazy>& ready,
                        const ir::node* root) {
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
    const auto counts = [&](const ir::node* n) {
      const bool is_new = n->id() >= ready.first_node_id();
      return search_.found().find(n) != nullptr &&
             (is_new || root == nullptr || search_.found().roots[0]->producer() == root);
    };
    const bool fires = std::ranges::any_of(with_readers(changed, depth_of(*rule.pattern)), [&](ir::node* n) {
      return n->output_count() > 0 && search_.find(rule, *n, [&] {
        return std::ranges::any_of(changed, counts) && trial_of(rule).suits_rule();
      });
    });
    for (const auto& [use, old] : moved) use.user->set_input(use.index, old);
    return fires;
  }

  std::vector<const rule_info*> claimants_;
  decision_tree tree_;
  std::size_t reach_ = 0;
  const node_filter* reserved_;
  rewrite_options options_;  ///< For trials. A draft keeps constants alive, so they have no limit on growth.
  basic_search<Lazy> search_;
};

}  // namespace graft::pattern::detail
