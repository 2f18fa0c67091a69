#pragma once

#include <graft/core/progress.hpp>
#include <graft/core/spelling.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/prune.hpp>
#include <graft/ir/verify.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/pattern/detail/backtracker.hpp>
#include <graft/pattern/detail/draft.hpp>
#include <graft/pattern/detail/safety.hpp>
#include <graft/pattern/detail/substitution.hpp>
#include <graft/pattern/rewrite_options.hpp>
#include <graft/pattern/rule_set.hpp>

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace graft::pattern::detail {

/// Applies rules until none fires. A round takes each graph's nodes in order from a worklist, to which a
/// rewrite adds the nodes that it made or touched. A round without a rewrite proves that the work is done.
template <class Lazy>
class driver {
 public:
  driver(model& m, std::span<const rule_table> tables, const rewrite_options& options)
      : model_{&m}, options_{&options} {
    for (const rule_table& table : tables) {
      sets_.push_back({table.by_root, rules_.size()});
      for (const rule_info* rule : table.rules) {
        require(!exists(rule->name), "two rules are named '", rule->name, '\'');
        rules_.push_back({rule, is_enabled(*rule)});
      }
    }
    for (const auto* names : {&options.enable, &options.disable}) {
      for (const std::string& name : *names) {
        if (!exists(name))
          fail("no rule is named '", name, '\'',
               did_you_mean(name, rules_, [](const entry& e) { return e.rule->name; }));
      }
    }
  }

  rewrite_report run() {
    const progress_stage stage{"rewriting"};
    ir::graph& main = model_->graph();
    report_.nodes_before = ir::node_count(main);
    ir::for_each_graph(main, [&](const ir::graph& g) { budget_ += rewrites_per_node * g.nodes().size(); });
    ir::infer_shapes(main);

    const bool any_last =
        std::any_of(rules_.begin(), rules_.end(), [](const entry& e) { return e.enabled && e.rule->last; });
    repeat_rounds();
    last_rules_may_fire_ = true;
    if (any_last) repeat_rounds();
    explaining_ = static_cast<bool>(options_->on_miss);
    if (explaining_) round(main);

    for (const entry& e : rules_) {
      if (e.fired > 0) report_.rules.push_back({e.rule->name, e.fired});
    }
    report_.nodes_after = ir::node_count(main);
    return std::move(report_);
  }

 private:
  /// Rules that go downhill stay far below this.
  static constexpr std::size_t rewrites_per_node = 50;

  struct entry {
    const rule_info* rule;
    bool enabled;
    std::size_t fired = 0;
  };

  struct indexed_set {
    std::span<const root_entry> by_root;
    std::size_t first_rule;
  };

  [[nodiscard]] bool exists(std::string_view name) const {
    return std::any_of(rules_.begin(), rules_.end(), [&](const entry& e) { return e.rule->name == name; });
  }

  [[nodiscard]] bool is_enabled(const rule_info& rule) const {
    const auto lists = [&](const std::vector<std::string>& names) {
      return std::find(names.begin(), names.end(), rule.name) != names.end();
    };
    return (!rule.opt_in || lists(options_->enable)) && !lists(options_->disable) &&
           !(rule.approximate && options_->exact_only);
  }

  bool may_fire(const entry& e) {
    if (report_.rewrites >= budget_) report_.stopped = stop_reason::endless;
    if (report_.rewrites >= options_->rewrite_limit) report_.stopped = stop_reason::rewrite_limit;
    return e.enabled && (last_rules_may_fire_ || !e.rule->last) && report_.stopped == stop_reason::finished;
  }

  void count(entry& e, const ir::graph& where, std::size_t changes) {
    e.fired += changes;
    ++report_.rewrites;
    report_.last_rule = e.rule->name;
    report_.changed_subgraphs = report_.changed_subgraphs || where.parent() != nullptr;
    if (!options_->verify) return;
    try {
      ir::verify(model_->graph());
    } catch (const error& broken) {
      throw broken.in_stage(text("after the rule ", e.rule->name));
    }
  }

  void repeat_rounds() {
    for (std::size_t before = SIZE_MAX; before != report_.rewrites;) {
      before = report_.rewrites;
      round(model_->graph());
    }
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
    return try_rules_for(0, n, worklist) || (n.op().id != 0 && try_rules_for(n.op().id, n, worklist));
  }

  bool try_rules_for(std::uint64_t op, ir::node& n, std::vector<std::size_t>& worklist) {
    for (const indexed_set& set : sets_) {
      auto root = std::partition_point(set.by_root.begin(), set.by_root.end(),
                                       [&](const root_entry& r) { return r.op < op; });
      for (; root != set.by_root.end() && root->op == op; ++root) {
        entry& e = rules_[set.first_rule + root->rule];
        if (!may_fire(e)) continue;
        ir::graph& where = n.owner();
        matcher_.restart(explaining_);
        if (e.rule->match(matcher_, n, [&] { return attempt(*e.rule, worklist); })) {
          count(e, where, 1);
          return true;
        }
        if (explaining_) options_->on_miss({e.rule->name, to_string(n), matcher_.reason()});
      }
    }
    return false;
  }

  bool attempt(const rule_info& rule, std::vector<std::size_t>& worklist) {
    const match& found = matcher_.current();
    ir::node* earliest = found.roots[0]->producer();
    for (const ir::value* root : found.roots) {
      if (root->producer() != earliest && root->producer()->precedes(*earliest)) earliest = root->producer();
    }
    draft<Lazy> built{*earliest, model_->opset, *options_};
    std::vector<ir::value*> replacement;
    try {
      substitution<Lazy> terms{found, built};
      for (const outline* guard : rule.guards) {
        if (!terms.holds(*guard))
          return explaining_ && matcher_.refuse(text("the guard ", guard->name, " declined"));
      }
      for (const matched_node& matched : found.nodes) {
        if (std::string dispute = ir::obstacle_to_rewriting(*matched.node, model_->opset); !dispute.empty())
          return matcher_.refuse(std::move(dispute));
      }
      if (std::string wrong = safety<Lazy>::before_building(found, rule.approximate); !wrong.empty())
        return matcher_.refuse(std::move(wrong));
      if (rule.approximate) {
        if (!steps_) steps_.emplace(model_->graph());
        if (std::string wrong = safety<Lazy>::before_rounding(found, *steps_); !wrong.empty())
          return matcher_.refuse(std::move(wrong));
      }
      replacement = terms.replacement(*rule.replacement);
      if (replacement.empty())
        return explaining_ && matcher_.refuse(text("the function ", terms.decliner(), " declined"));
      if (!give_outputs_own_values(found, built, replacement))
        return matcher_.refuse("an output needs a node of its own");
    } catch (const error& e) {
      if (!e.stage().empty()) throw;
      return matcher_.refuse(text("the replacement cannot be built: ", e.what()));
    }
    std::string wrong =
        safety<Lazy>::after_building(found, built, replacement, rule.approximate, options_->growth_limit);
    if (!wrong.empty()) return matcher_.refuse(std::move(wrong));
    commit(found, built, replacement, worklist);
    return true;
  }

  /// ONNX names a value once, so an input, an outer value or another output reaches an output through
  /// Identity.
  static bool give_outputs_own_values(const match& found, draft<Lazy>& built,
                                      std::vector<ir::value*>& replacement) {
    for (std::size_t i = 0; i < replacement.size() && i < found.roots.size(); ++i) {
      ir::value*& v = replacement[i];
      if (v == nullptr || !found.roots[i]->is_output()) continue;
      const bool repeated = std::count(replacement.begin(), replacement.end(), v) > 1;
      if (!v->is_input() && !v->is_output() && !repeated && &v->owner() == &built.successor().owner())
        continue;
      if (found.roots[i]->producer()->is<ops::identity>()) return false;
      v = built.template add<ops::identity>({v});
    }
    return true;
  }

  /// Users know a model by its names, so what takes the place of a node or a constant takes its name.
  static void pass_names_on(const match& found, const draft<Lazy>& built, std::span<ir::node* const> added) {
    for (const matched_node& matched : found.nodes) {
      if (matched.shared) continue;
      for (ir::node* n : added) {
        if (!n->name.empty() || (&n->op() != &matched.node->op() && added.size() > 1)) continue;
        const bool better_donor =
            &n->op() != &matched.node->op() &&
            std::any_of(found.nodes.begin(), found.nodes.end(),
                        [&](const matched_node& m) { return !m.shared && &m.node->op() == &n->op(); });
        if (better_donor) continue;
        n->name = std::move(matched.node->name);
        n->annex = std::move(matched.node->annex);
        for (std::size_t i = 0; i < n->inputs().size(); ++i) {
          ir::value* made = n->input(i);
          const ir::value* old = matched.node->input(i);
          if (made != nullptr && old != nullptr && old->constant() && built.is_new(*made) &&
              made->name.empty())
            made->name = old->name;
        }
        break;
      }
    }
  }

  void commit(const match& found, draft<Lazy>& built, std::span<ir::value* const> replacement,
              std::vector<std::size_t>& worklist) {
    built.keep();
    ir::graph& g = built.successor().owner();
    const std::vector<ir::node*> added = built.nodes();
    pass_names_on(found, built, added);
    for (std::size_t i = 0; i < replacement.size(); ++i) {
      ir::value& original = *found.roots[i];
      if (built.is_new(*replacement[i])) {
        replacement[i]->name = original.name;
        replacement[i]->declared = original.declared;
      }
      for (const ir::use& use : original.uses()) {
        if (!use.user->is_sink() && &use.user->owner() == &g) enqueue(*use.user, worklist);
      }
      original.replace_uses_with(*replacement[i]);
      if (steps_) steps_->mark(replacement[i], steps_->of(original));
    }
    for (auto n = added.rbegin(); steps_ && n != added.rend(); ++n) steps_->trace(**n);

    std::vector<ir::node*> unused;
    for (ir::node* n : added) {
      enqueue(*n, worklist);
      if (ir::is_dead(*n)) unused.push_back(n);
    }
    for (const ir::value* root : found.roots) {
      ir::node* old = root->producer();
      if (!old->is_used() && std::find(unused.begin(), unused.end(), old) == unused.end())
        unused.push_back(old);
    }
    for (ir::value* made : built.constants()) {
      if (made->uses().empty()) g.erase(*made);
    }
    ir::erase_with_operands(std::move(unused), [&](const ir::node& n) {
      if (n.id() < queued_.size()) queued_[n.id()] = nullptr;
    });
  }

  model* model_;
  const rewrite_options* options_;
  std::vector<entry> rules_;
  std::vector<indexed_set> sets_;
  std::vector<ir::node*> queued_;  ///< By node id; null unless the node is waiting in a worklist.
  backtracker<Lazy> matcher_;
  std::optional<graft::detail::step_reach> steps_;  ///< Traced once a round, if a rule asks.
  rewrite_report report_;
  std::size_t budget_ = 1000;
  bool last_rules_may_fire_ = false;
  bool explaining_ = false;
};

template <class Lazy>
rewrite_report drive(model& m, std::span<const rule_table> sets, const rewrite_options& options) {
  return driver<Lazy>{m, sets, options}.run();
}

}  // namespace graft::pattern::detail
