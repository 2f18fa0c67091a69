#pragma once

#include <graft/core/progress.hpp>
#include <graft/core/spelling.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/verify.hpp>
#include <graft/pattern/detail/attempt.hpp>
#include <graft/pattern/detail/decision_tree.hpp>
#include <graft/pattern/detail/precedence.hpp>
#include <graft/pattern/detail/rule_plan.hpp>
#include <graft/pattern/detail/search.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace graft::pattern::detail {

inline bool is_enabled(const rule_info& rule, const rewrite_options& options) {
  const auto lists = [&](const std::vector<std::string>& names) {
    return std::ranges::count(names, rule.name) > 0;
  };
  return (!rule.opt_in || lists(options.enable)) && !lists(options.disable) &&
         !(rule.approximate && options.exact_only);
}

/// A rule that waits for the others claims nothing from them.
inline std::vector<const rule_info*> claimants_of(const rule_plan& plan, const rewrite_options& options) {
  std::vector<const rule_info*> claimants;
  for (const auto* tables : {&plan.own, &plan.pending}) {
    for (const rule_table& table : *tables) {
      for (const rule_info* rule : table.rules) {
        if (is_enabled(*rule, options) && !(rule->last && tables == &plan.own)) claimants.push_back(rule);
      }
    }
  }
  return claimants;
}

/// Applies rules until none fires. A round takes each graph's nodes in order from a worklist, to which a
/// rewrite adds the nodes that it made or touched. A round without a rewrite proves that the work is done.
template <class Lazy>
class driver {
 public:
  driver(model& m, const rule_plan& plan, const rewrite_options& options)
      : model_{&m},
        plan_{&plan},
        options_{&options},
        precedence_{claimants_of(plan, options), plan.reserved, options} {
    const bool has_claimants = !claimants_of(plan, options).empty();
    for (const auto* tables : {&plan.own, &plan.built_in}) {
      for (const rule_table& table : *tables) {
        for (const rule_info* rule : table.rules) {
          require(!exists(rule->name), "two rules are named '", rule->name, '\'');
          const bool is_own = tables == &plan.own;
          rules_.push_back({rule, is_own, is_enabled(*rule, options), turn_of(*rule, is_own, has_claimants)});
        }
      }
    }
    for (const auto* names : {&options.enable, &options.disable}) {
      for (const std::string& name : *names) {
        if (!exists(name) && !is_pending(name))
          fail("no rule is named '", name, '\'',
               did_you_mean(name, rules_, [](const entry& e) { return e.rule->name; }));
      }
    }
  }

  rewrite_report run() {
    const progress_stage stage{"rewriting"};
    ir::graph& main = model_->graph();
    report_.nodes_before = ir::node_count(main);
    ir::for_each_node(main,
                      [&](const ir::node& n) { allowance_ += rewrites_per_node + 4 * n.inputs().size(); });
    budget_ = allowance_;
    ir::infer_shapes(main);

    for (const turn next : {turn::own, turn::tidying, turn::others, turn::last}) {
      if (std::ranges::none_of(rules_, [&](const entry& e) { return e.enabled && e.first_turn == next; }))
        continue;
      turn_ = next;
      plant_tree();
      for (std::size_t before = SIZE_MAX; before != report_.rewrites;) {
        before = report_.rewrites;
        round(main);
      }
    }
    if (options_->on_miss) {
      explaining_ = true;
      plant_tree();
      round(main);
    }

    for (const entry& e : rules_) {
      if (e.fired > 0) report_.rules.push_back({e.rule->name, e.fired});
      if (e.fired > 0) report_.tolerance = std::max(report_.tolerance, e.rule->tolerance);
    }
    report_.nodes_after = ir::node_count(main);
    return std::move(report_);
  }

 private:
  /// Rules that go downhill stay far below this.
  static constexpr std::size_t rewrites_per_node = 50;
  /// The rules of this many rewrites before that are the ones that undo each other.
  static constexpr std::size_t cycle_window = 256;

  /// When a rule joins those that may fire.
  enum class turn : std::uint8_t { own, tidying, others, last };

  struct entry {
    const rule_info* rule;
    bool is_own;
    bool enabled;
    turn first_turn;
    std::size_t fired = 0;
    std::size_t last_fired = 0;  ///< The number of that rewrite.
  };

  /// Folding and removing uncover the user's matches, so they come before the rules that might take a part of
  /// one.
  static turn turn_of(const rule_info& rule, bool is_own, bool has_claimants) {
    if (rule.last || is_own) return rule.last ? turn::last : turn::own;
    const bool only_tidies =
        rule.whole_graph || rule.pattern->kind == term_kind::node || rule.replacement->is_capture();
    return has_claimants && only_tidies ? turn::tidying : turn::others;
  }

  [[nodiscard]] bool exists(std::string_view name) const {
    return std::ranges::any_of(rules_, [&](const entry& e) { return e.rule->name == name; });
  }

  [[nodiscard]] bool is_pending(std::string_view name) const {
    return std::ranges::any_of(plan_->pending, [&](const rule_table& table) { return table.has(name); });
  }

  [[nodiscard]] bool may_fire(const entry& e) const {
    return e.enabled && e.first_turn <= turn_ && report_.stopped == stop_reason::finished;
  }

  void plant_tree() {
    if (report_.rewrites >= options_->rewrite_limit) report_.stopped = stop_reason::rewrite_limit;
    std::vector<const rule_info*> firing;
    firing.reserve(rules_.size());
    for (const entry& e : rules_) firing.push_back(may_fire(e) ? e.rule : nullptr);
    tree_.emplace(firing, explaining_ ? 0 : report_.nodes_before / 4);
  }

  void count(entry& e, const ir::graph& where, std::size_t changes) {
    e.fired += changes;
    e.last_fired = ++report_.rewrites;
    report_.last_rule = e.rule->name;
    report_.changed_subgraphs = report_.changed_subgraphs || where.parent() != nullptr;
    if (report_.rewrites >= options_->rewrite_limit) report_.stopped = stop_reason::rewrite_limit;
    if (report_.rewrites >= budget_) break_cycle();
    if (!options_->verify) return;
    try {
      ir::verify(model_->graph());
    } catch (const error& broken) {
      throw broken.in_stage(text("after the rule ", e.rule->name));
    }
  }

  /// The user's rules overrule Graft's. Any other cycle is an error.
  void break_cycle() {
    std::vector<entry*> cycle;
    for (entry& e : rules_) {
      if (e.last_fired + cycle_window > report_.rewrites) cycle.push_back(&e);
    }
    const auto own = to_size(std::ranges::count_if(cycle, &entry::is_own));
    if (own > 0 && own < cycle.size()) {
      for (entry* e : cycle) e->enabled = e->is_own;
      budget_ += allowance_;
      return;
    }
    std::string names;
    for (const entry* e : cycle)
      names += text(e == cycle.front() ? "" : e == cycle.back() ? " and " : ", ", e->rule->name);
    throw error{"rewriting",
                {},
                cycle.size() == 1 ? text("the rule ", names, " keeps firing on its own results")
                                  : text("the rules ", names, " keep undoing each other")};
  }

  void round(ir::graph& g) {
    for (entry& e : rules_) {
      if (!e.rule->whole_graph || !may_fire(e)) continue;
      if (const std::size_t changes = e.rule->sweep(g, options_->settings); changes > 0) count(e, g, changes);
    }
    if (g.parent() == nullptr) steps_.reset();
    std::vector<std::size_t> worklist;
    for (ir::node& n : g.nodes()) enqueue(n, worklist);
    std::reverse(worklist.begin(), worklist.end());
    while (!worklist.empty()) {
      allow_cancelling();
      ir::node* n = std::exchange(queued_[worklist.back()], nullptr);
      worklist.pop_back();
      if (n == nullptr || visit(*n, worklist) || n->op().is(trait::function_call)) continue;
      for (const auto& inner : n->bodies()) round(*inner);
    }
  }

  void enqueue(ir::node& n, std::vector<std::size_t>& worklist) {
    if (queued_.size() <= n.id()) queued_.resize(n.owner().node_id_limit());
    if (std::exchange(queued_[n.id()], &n) == nullptr) worklist.push_back(n.id());
  }

  /// Returns whether the node was replaced.
  bool visit(ir::node& n, std::vector<std::size_t>& worklist) {
    // A node that its operator rejects must stay an error, not be rewritten into something that runs.
    const bool is_valid = !ir::infer_shapes(n);
    if (!is_valid || !n.is_used()) return false;
    const ir::graph& where = n.owner();
    for (const std::size_t candidate : tree_->candidates(n)) {
      entry& e = rules_[candidate];
      if (!may_fire(e)) continue;
      if (explaining_) search_.explain(true);
      needed_opset_ = 0;
      if (search_.find(*e.rule, n, [&] { return fire(e, worklist); })) {
        count(e, where, 1);
        return true;
      }
      if (explaining_) options_->on_miss({e.rule->name, to_string(n), search_.reason(), &n, needed_opset_});
    }
    return false;
  }

  bool fire(const entry& e, std::vector<std::size_t>& worklist) {
    const match& found = search_.found();
    const auto must_go = [&](const matched_node& m) { return plan_->must_go(*m.node); };
    if (e.is_own && plan_->must_go && std::ranges::none_of(found.nodes, must_go))
      return search_.refuse("its nodes are supported");

    const auto trace_steps = [&]() -> const graft::detail::step_reach& {
      return steps_ ? *steps_ : steps_.emplace(model_->graph());
    };
    const function_ref<const graft::detail::step_reach&()> steps{trace_steps};
    attempt<Lazy> rewrite{*e.rule, found, model_->opset, *options_};
    std::string refusal = rewrite.prepare(plan_->must_go ? nullptr : &steps, explaining_);
    if (refusal.empty() && !e.is_own) refusal = precedence_.objection(found, rewrite);
    if (explaining_) needed_opset_ = std::max(needed_opset_, rewrite.needed_opset());
    if (!refusal.empty()) return search_.refuse(std::move(refusal));

    const std::vector<ir::node*> added = rewrite.added();
    const ir::graph& g = found.roots[0]->owner();
    for (std::size_t i = 0; i < found.roots.size(); ++i) {
      for (const ir::use& use : found.roots[i]->uses()) {
        if (!use.user->is_sink() && &use.user->owner() == &g) enqueue(*use.user, worklist);
      }
      if (steps_) steps_->mark(rewrite.results()[i], steps_->of(*found.roots[i]));
    }
    for (ir::node* n : added) {
      if (steps_) steps_->trace(*n);
      enqueue(*n, worklist);
    }
    rewrite.commit(e.is_own ? e.rule : inherited_origin(found), [&](const ir::node& n) {
      if (n.id() < queued_.size()) queued_[n.id()] = nullptr;
    });
    return true;
  }

  static const rule_info* inherited_origin(const match& found) {
    const auto heir = std::ranges::find_if(
        found.nodes, [](const matched_node& m) { return !m.shared && m.node->origin != nullptr; });
    return heir != found.nodes.end() ? heir->node->origin : nullptr;
  }

  model* model_;
  const rule_plan* plan_;
  const rewrite_options* options_;
  precedence<Lazy> precedence_;
  std::vector<entry> rules_;
  std::optional<decision_tree> tree_;
  basic_search<Lazy> search_;
  std::vector<ir::node*> queued_;  ///< By node id; null unless the node is waiting in a worklist.
  std::optional<graft::detail::step_reach> steps_;  ///< Traced once a round, if a rule asks.
  rewrite_report report_;
  std::size_t allowance_ = 1000;
  std::size_t budget_ = 0;
  turn turn_ = turn::own;
  bool explaining_ = false;
  int needed_opset_ = 0;
};

template <class Lazy>
rewrite_report drive(model& m, const rule_plan& plan, const rewrite_options& options) {
  return driver<Lazy>{m, plan, options}.run();
}

template <class Lazy>
node_filter claimed_by(const rule_plan& plan, const rewrite_options& options) {
  const auto claims = std::make_shared<precedence<Lazy>>(claimants_of(plan, options), plan.reserved, options);
  return [claims](const ir::node& n) { return claims->is_claimed(*n.output().producer()); };
}

}  // namespace graft::pattern::detail
