#pragma once

#include <graft/ir/prune.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/pattern/detail/draft.hpp>
#include <graft/pattern/detail/naming.hpp>
#include <graft/pattern/detail/safety.hpp>
#include <graft/pattern/detail/substitution.hpp>
#include <graft/pattern/rule_info.hpp>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace graft::pattern::detail {

/// One rule on one match: asks its guards, builds its replacement and tests that. The graph is as it was
/// afterwards, unless it is committed.
template <class Lazy>
class attempt {
 public:
  /// What a rule that may round differently is held to. Null to let it round as it likes.
  using step_source = const function_ref<const graft::detail::step_reach&()>*;

  attempt(const rule_info& rule, const match& found, int opset, const rewrite_options& options)
      : rule_{&rule}, found_{&found}, options_{&options}, built_{earliest_root(found), opset, options} {}

  /// Returns why the rewrite may not happen, or nothing. Without `explains`, the commonest reasons are a
  /// stub.
  std::string prepare(step_source steps, bool explains, std::size_t first_draft = SIZE_MAX) {
    const bool is_careful = rule_->approximate && steps != nullptr;
    try {
      substitution<Lazy> terms{*found_, built_};
      for (const outline* guard : rule_->guards) {
        if (!terms.holds(*guard)) return explains ? text("the guard ", guard->name, " declined") : "declined";
      }
      for (const matched_node& matched : found_->nodes) {
        if (std::string dispute = ir::obstacle_to_rewriting(*matched.node, built_.opset()); !dispute.empty())
          return dispute;
      }
      if (std::string wrong = safety<Lazy>::before_building(*found_, is_careful, first_draft); !wrong.empty())
        return wrong;
      if (is_careful) {
        if (std::string wrong = safety<Lazy>::before_rounding(*found_, (*steps)()); !wrong.empty())
          return wrong;
      }
      results_ = terms.replacement(*rule_->replacement);
      if (results_.empty())
        return explains ? text("the function ", terms.decliner(), " declined") : "declined";
      if (!give_outputs_own_values()) return "an output needs a node of its own";
    } catch (const error& e) {
      if (!e.stage().empty()) throw;
      return text("the replacement cannot be built: ", e.what());
    }
    return safety<Lazy>::after_building(*found_, built_, results_, rule_->approximate,
                                        options_->growth_limit);
  }

  /// Whether the rule itself has nothing against the match, whatever the driver may have.
  bool suits_rule() {
    try {
      substitution<Lazy> terms{*found_, built_};
      return std::ranges::all_of(rule_->guards, [&](const outline* guard) { return terms.holds(*guard); }) &&
             !terms.replacement(*rule_->replacement).empty();
    } catch (const error& e) {
      if (!e.stage().empty()) throw;
      return false;
    }
  }

  [[nodiscard]] std::span<ir::value* const> results() const { return results_; }
  /// The first opset that has all the new nodes, or 0 if that is the model's own or there is none.
  [[nodiscard]] int needed_opset() const {
    const std::vector<ir::node*> made = added();
    for (int opset = built_.opset(); opset <= newest_opset; ++opset) {
      if (std::ranges::all_of(made,
                              [&](const ir::node* n) { return ir::obstacle_at_opset(*n, opset).empty(); }))
        return opset > built_.opset() ? opset : 0;
    }
    return 0;
  }

  [[nodiscard]] std::size_t first_node_id() const { return built_.first_node_id(); }
  /// Last first.
  [[nodiscard]] std::vector<ir::node*> added() const { return built_.nodes(); }

  /// Gives the roots' readers to the results, and erases what is then unused. `on_erase` sees each node go.
  void commit(const rule_info* origin, function_ref<void(const ir::node&)> on_erase) {
    built_.keep();
    const std::vector<ir::node*> made = added();
    pass_names_on(*found_, made, results_, built_.first_value_id());
    for (std::size_t i = 0; i < results_.size(); ++i) {
      ir::value& original = *found_->roots[i];
      if (built_.is_new(*results_[i])) {
        results_[i]->name = original.name;
        results_[i]->declared = original.declared;
      }
      original.replace_uses_with(*results_[i]);
    }

    std::vector<ir::node*> unused;
    for (ir::node* n : made) {
      n->origin = origin;
      if (ir::is_dead(*n)) unused.push_back(n);
    }
    for (const ir::value* root : found_->roots) {
      ir::node* old = root->producer();
      if (!old->is_used() && std::ranges::count(unused, old) == 0) unused.push_back(old);
    }
    for (ir::value* constant : built_.constants()) {
      if (constant->uses().empty()) constant->owner().erase(*constant);
    }
    ir::erase_with_operands(std::move(unused), on_erase);
  }

 private:
  static ir::node& earliest_root(const match& found) {
    ir::node* earliest = found.roots[0]->producer();
    for (const ir::value* root : found.roots) {
      if (root->producer() != earliest && root->producer()->precedes(*earliest)) earliest = root->producer();
    }
    return *earliest;
  }

  /// ONNX names a value once, so an input, an outer value or another output reaches an output through
  /// Identity.
  bool give_outputs_own_values() {
    for (std::size_t i = 0; i < results_.size() && i < found_->roots.size(); ++i) {
      ir::value*& v = results_[i];
      if (v == nullptr || !found_->roots[i]->is_output()) continue;
      const bool repeated = std::ranges::count(results_, v) > 1;
      if (!v->is_input() && !v->is_output() && !repeated && &v->owner() == &built_.successor().owner())
        continue;
      if (found_->roots[i]->producer()->template is<ops::identity>()) return false;
      v = built_.template add<ops::identity>({v});
    }
    return true;
  }

  const rule_info* rule_;
  const match* found_;
  const rewrite_options* options_;
  draft<Lazy> built_;
  std::vector<ir::value*> results_;
};

}  // namespace graft::pattern::detail
