#pragma once

#include <graft/ir/graph.hpp>
#include <graft/pattern/rule_info.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace graft::pattern::detail {

/// Narrows all the rules of a run to the few that may match at a node, by its operator and by what makes its
/// first two operands. So the time at a node hardly grows with the number of rules.
class decision_tree {
 public:
  /// A null rule is left out. Without `looks_at_operands`, a rule is offered every node of its root operator.
  explicit decision_tree(std::span<const rule_info* const> rules, bool looks_at_operands = true)
      : depth_{looks_at_operands ? levels : 1} {
    std::vector<route> routes;
    for (std::size_t i = 0; i < rules.size(); ++i) {
      if (rules[i] != nullptr && !rules[i]->whole_graph) add_routes(*rules[i]->pattern, i, routes);
    }
    grow(routes, 0);
  }

  /// The places of those rules, in their order.
  [[nodiscard]] std::span<const std::size_t> candidates(const ir::node& n) const {
    const branch* at = &branches_.back();
    while (!at->edges.empty())
      at = &branches_[at->follow(at->level == 0 ? n.op().id : key_of(n.input(at->level - 1)))];
    return at->rules;
  }

 private:
  static constexpr std::size_t levels = 3;
  // The other keys are operators' ids.
  static constexpr std::uint64_t anything = 0;
  static constexpr std::uint64_t a_constant = 1;

  /// One way for a rule to match, as the key that it wants at each level.
  struct route {
    std::size_t rule;
    std::array<std::uint64_t, levels> keys;
  };

  struct edge {
    std::uint64_t key = anything;
    std::size_t target = 0;
  };

  /// A leaf has `rules`. Any other has a hash table of `edges`, whose empty places lead to the default.
  struct branch {
    std::size_t level = 0;
    std::vector<edge> edges = {};
    std::vector<std::size_t> rules = {};

    [[nodiscard]] std::size_t place_of(std::uint64_t key) const {
      std::size_t place = key & (edges.size() - 1);
      while (edges[place].key != key && edges[place].key != anything)
        place = (place + 1) & (edges.size() - 1);
      return place;
    }
    [[nodiscard]] std::size_t follow(std::uint64_t key) const { return edges[place_of(key)].target; }
  };

  static std::uint64_t key_of(const ir::value* v) {
    if (v == nullptr) return anything;
    return v->constant() ? a_constant : v->producer() != nullptr ? v->producer()->op().id : anything;
  }

  /// Calls `visit` with each operation, capture or literal that a term can come down to.
  template <class Visit>
  static void for_each_alternative(const outline& form, const Visit& visit) {
    switch (form.kind) {
      case term_kind::named: return for_each_alternative(form.child(1), visit);
      case term_kind::maybe: for_each_alternative(form.child().first_operand(), visit); [[fallthrough]];
      case term_kind::output:
      case term_kind::shared: return for_each_alternative(form.child(), visit);
      case term_kind::node:
      case term_kind::either:
        for (const outline* alternative : form.children) for_each_alternative(*alternative, visit);
        return;
      default: return visit(form);
    }
  }

  static std::vector<std::uint64_t> keys_for(const outline& operation, std::size_t operand) {
    std::vector<std::uint64_t> keys;
    const std::span<const outline* const> parts =
        operation.children.first(std::min(operand + 1, operation.children.size()));
    const auto is_single = [](const outline* part) { return part->is_operand() && !part->is_run(); };
    if (parts.size() <= operand || !std::ranges::all_of(parts, is_single)) return {anything};
    for_each_alternative(*parts[operand], [&](const outline& form) {
      const bool is_constant =
          form.kind == term_kind::constant || form.is_number() || form.kind == term_kind::list;
      // An operator without inputs may be Constant, whose result counts as one.
      keys.push_back(is_constant                                   ? a_constant
                     : form.op_id != 0 && !form.op->inputs.empty() ? form.op_id
                                                                   : anything);
    });
    return keys;
  }

  static void add_routes(const outline& pattern, std::size_t rule, std::vector<route>& routes) {
    const outline& first = root(pattern, 0);
    for_each_alternative(
        first.kind == term_kind::each ? first.child() : first, [&](const outline& operation) {
          const bool may_commute = operation.op_id == 0 || operation.op->is(trait::commutative);
          for (const std::uint64_t left : keys_for(operation, 0)) {
            for (const std::uint64_t right : keys_for(operation, 1)) {
              routes.push_back({rule, {operation.op_id, left, right}});
              if (may_commute) routes.push_back({rule, {operation.op_id, right, left}});
            }
          }
        });
  }

  /// Adds a subtree, with its root last, and returns the place of that.
  std::size_t grow(const std::vector<route>& routes, std::size_t level) {
    branch made{level};
    if (level == depth_) {
      for (const route& one : routes) {
        if (made.rules.empty() || made.rules.back() != one.rule) made.rules.push_back(one.rule);
      }
    } else {
      std::vector<std::uint64_t> keys;
      for (const route& one : routes) {
        if (one.keys[level] != anything && std::ranges::count(keys, one.keys[level]) == 0)
          keys.push_back(one.keys[level]);
      }
      const auto subtree = [&](std::uint64_t key) {
        std::vector<route> left;
        for (const route& one : routes) {
          if (one.keys[level] == key || one.keys[level] == anything) left.push_back(one);
        }
        return grow(left, level + 1);
      };
      if (keys.empty()) return subtree(anything);
      made.edges.assign(std::bit_ceil(4 * keys.size()), {anything, subtree(anything)});
      for (const std::uint64_t key : keys) made.edges[made.place_of(key)] = {key, subtree(key)};
    }
    branches_.push_back(std::move(made));
    return branches_.size() - 1;
  }

  std::size_t depth_;
  std::vector<branch> branches_;
};

}  // namespace graft::pattern::detail
