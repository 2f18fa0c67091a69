#pragma once

#include <graft/ir/detail/availability.hpp>
#include <graft/ir/infer.hpp>
#include <graft/measure/detail/steps.hpp>
#include <graft/pattern/detail/draft.hpp>
#include <graft/pattern/detail/match.hpp>
#include <graft/pattern/detail/node_attribute.hpp>
#include <graft/simd/min_max.hpp>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace graft::pattern::detail {

/// The conditions that every rewrite has to meet, whatever its rule says. Each function returns what is
/// wrong, or nothing.
template <class Lazy>
class safety {
 public:
  using results = std::span<ir::value* const>;

  /// Readers with an id from `first_draft` on belong to a replacement that is only being considered.
  static std::string before_building(const match& found, bool approximate, std::size_t first_draft) {
    for (const matched_node& matched : found.nodes) {
      for (std::size_t i = 0; !matched.shared && i < matched.node->output_count(); ++i) {
        const ir::value& result = matched.node->output(i);
        if (approximate && (types::float16 | types::bfloat16).contains(result.info.type))
          return text("other rounding would show in ", result.info.type);
        if (has(found.roots, &result)) continue;
        for (const ir::use& use : result.uses()) {
          if (use.user->is_sink()) return text("the inner value '", result.name, "' is an output");
          if (!found.consumes(use.user) && use.user->id() < first_draft)
            return text("the inner value '", result.name, "' is also read by ", *use.user);
        }
      }
    }
    return {};
  }

  /// For a rule that may round differently. If a matched node is inexact, there is no exact number to spoil.
  static std::string before_rounding(const match& found, const graft::detail::step_reach& steps) {
    for (const ir::value* root : found.roots) {
      const op_descriptor* step = steps.of(*root);
      if (step != nullptr && std::ranges::none_of(found.nodes, [](const matched_node& matched) {
            return !matched.shared && graft::detail::is_inexact(*matched.node);
          }))
        return text("other rounding could change what a ", step->name, " further on makes of it");
    }
    return {};
  }

  static std::string after_building(const match& found, const draft<Lazy>& built, results replacement,
                                    bool approximate, std::size_t growth_limit) {
    if (replacement.size() != found.roots.size())
      return text("the replacement has ", replacement.size(), " results for ", found.roots.size());
    const std::vector<ir::node*> added = built.nodes();
    for (std::size_t i = 0; i < replacement.size(); ++i) {
      if (replacement[i] == nullptr) return "the replacement is an omitted input";
      if (!is_ready(*replacement[i], built)) return "the replacement depends on what it replaces";
      if (std::string wrong =
              mismatch(found, added, *found.roots[i], *replacement[i], built.is_new(*replacement[i]));
          !wrong.empty())
        return wrong;
    }
    if (std::ranges::equal(replacement, found.roots, [&](const ir::value* made, const ir::value* old) {
          return is_copy(made, old, built);
        }))
      return "the replacement is what is there already";
    for (const ir::node* n : added) {
      for (const ir::value* input : n->inputs()) {
        if (input != nullptr && !is_ready(*input, built))
          return "the replacement depends on what it replaces";
      }
      if (!found.whole_node && n->op().is(trait::pure) && !n->op().is(trait::never_folded) &&
          has_only_constants(*n)) {
        return text("the constant ", n->op().name, " in the replacement is too large to fold");
      }
      if (std::string obstacle = ir::why_unavailable_at(*n, built.opset()); !obstacle.empty())
        return obstacle;
    }
    if (approximate && !built.allows_infinities() && overflows(built))
      return "the new constants are not finite";
    const std::size_t growth = growth_of(found, built, replacement);
    return growth > growth_limit ? text("the constants would grow by ", growth, " bytes") : "";
  }

 private:
  static bool has(results list, const ir::value* v) {
    return std::find(list.begin(), list.end(), v) != list.end();
  }

  static bool has_only_constants(const ir::node& n) {
    return !n.inputs().empty() && std::all_of(n.inputs().begin(), n.inputs().end(), [](const ir::value* v) {
      return v == nullptr || v->constant();
    });
  }

  /// As when a chain has no steps, or an amendment sets what was set.
  static bool is_copy(const ir::value* made, const ir::value* old, const draft<Lazy>& built) {
    if (made == old || made == nullptr || old == nullptr || !built.is_new(*made)) return made == old;
    const ir::node* p = made->producer();
    const ir::node* q = old->producer();
    if (p == nullptr || q == nullptr) return p == q && made->constant() == old->constant();
    return made->index() == old->index() && p->output_count() == q->output_count() && are_alike(*p, *q) &&
           std::ranges::equal(p->inputs(), q->inputs(),
                              [&](const ir::value* a, const ir::value* b) { return is_copy(a, b, built); });
  }

  static bool is_ready(const ir::value& v, const draft<Lazy>& built) {
    const ir::node* producer = v.producer();
    return producer == nullptr || built.is_new(*producer) ||
           &producer->owner() != &built.successor().owner() || producer->precedes(built.successor());
  }

  /// Whether a dim is free of sizes that inference could only name or bound.
  static bool is_plain(const dim& d) {
    return d.is_number() || (!d.is_unknown() && to_string(d).find_first_of("?(") == std::string::npos);
  }

  /// The one value whose shape all the operands of an elementwise node have, but for scalars. Null if there
  /// is none.
  static const ir::value* common_source(const ir::node& n, int depth) {
    const ir::value* source = nullptr;
    for (const ir::value* input : n.inputs()) {
      if (input == nullptr || input->info.rank() == 0) continue;
      const ir::node* maker = input->producer();
      const ir::value* earlier = depth > 0 && maker != nullptr && maker->op().is(trait::elementwise)
                                     ? common_source(*maker, depth - 1)
                                     : nullptr;
      if (earlier != nullptr) input = earlier;
      if (source != nullptr && source != input) return nullptr;
      source = input;
    }
    return source;
  }

  /// Where shapes are unknown, only scalars and operands with one source are known not to broadcast.
  static bool may_broadcast(const ir::node& n) {
    const auto is_wide = [](const ir::value* v) { return v != nullptr && v->info.rank() != 0; };
    const auto wide = std::ranges::find_if(n.inputs(), is_wide);
    const auto is_other = [&](const ir::value* v) { return is_wide(v) && v != *wide; };
    return n.op().is(trait::elementwise) && std::ranges::any_of(n.inputs(), is_other) &&
           common_source(n, 8) == nullptr;
  }

  /// Whether shapes that inference can neither prove equal nor tell apart may be taken on the rule's word.
  static bool is_trusted(const match& found, std::span<ir::node* const> added, bool is_new) {
    if (found.whole_node) return true;
    for (const matched_node& matched : found.nodes) {
      if (may_broadcast(*matched.node) || !(is_new || matched.node->op().is(trait::elementwise)))
        return false;
    }
    return std::none_of(added.begin(), added.end(), [](const ir::node* n) { return may_broadcast(*n); });
  }

  static std::string mismatch(const match& found, std::span<ir::node* const> added, const ir::value& original,
                              const ir::value& replacement, bool is_new) {
    const value_info& before = original.info;
    const value_info& after = replacement.info;
    const bool ranked = before.shape && after.shape;
    bool different = before.type != after.type && (before.type != element_type::unknown || !found.whole_node);
    different = different || (ranked && before.rank() != after.rank());
    bool proven = ranked;
    for (std::size_t axis = 0; ranked && !different && axis < before.shape->size(); ++axis) {
      const dim& a = (*before.shape)[axis];
      const dim& b = (*after.shape)[axis];
      proven = proven && same(a, b);
      different = !same(a, b) && is_plain(a) && is_plain(b);
    }
    if (different) return text("the replacement is ", after, " where the original is ", before);
    // A scalar in place of an unranked value has dropped the one operand that could give that value axes.
    const bool drops_axes = !found.whole_node && !before.shape && after.rank() == 0;
    return proven || (!drops_axes && is_trusted(found, added, is_new))
               ? ""
               : text("the replacement, ", after, ", may not have the shape of the original, ", before);
  }

  static bool overflows(const draft<Lazy>& built) {
    for (const ir::value* made : built.constants()) {
      const tensor& t = made->constant();
      if (t.type() == element_type::float32 &&
          !simd::min_max(t.bytes(), {.inner = t.size()}, thread_pool::serial()).finite)
        return true;
      if (t.type() != element_type::float64) continue;
      for (const double x : t.values<double>()) {
        if (!is_finite(x)) return true;
      }
    }
    return false;
  }

  /// A constant that something else still reads is not freed, so a tied weight is never duplicated.
  static std::size_t growth_of(const match& found, const draft<Lazy>& built, results replacement) {
    std::size_t added = 0;
    for (const ir::value* made : built.constants()) {
      if (!made->uses().empty() || has(replacement, made)) added += made->constant().bytes().size();
    }
    std::size_t freed = 0;
    for (const matched_node& matched : found.nodes) {
      if (matched.shared) continue;
      if (matched.node->output_count() == 1) freed += matched.node->output().constant().bytes().size();
      for (std::size_t i = 0; i < matched.node->inputs().size(); ++i) {
        const ir::value* input = matched.node->input(i);
        if (input == nullptr || !input->constant() || has(replacement, input)) continue;
        const bool counted_here = input->uses()[0].user == matched.node && input->uses()[0].index == i;
        if (counted_here && std::all_of(input->uses().begin(), input->uses().end(),
                                        [&](const ir::use& u) { return found.consumes(u.user); })) {
          freed += input->constant().bytes().size();
        }
      }
    }
    return added > freed ? added - freed : 0;
  }
};

}  // namespace graft::pattern::detail
