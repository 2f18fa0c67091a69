#pragma once

#include <graft/pattern/detail/algebra.hpp>
#include <graft/pattern/detail/rule_checks.hpp>
#include <graft/pattern/rule_info.hpp>

#include <array>
#include <cstdint>
#include <span>

/// What can be wrong with finished rules and between them, found at compile time. Each test errs toward
/// accepting, since a false alarm could not be argued with.
namespace graft::pattern::detail {

/// Finds out whether a pattern matches all that a term can stand for.
class subsumption {
  // First, since clang instantiates a member only once it has read its body.
  template <class Test>
  constexpr bool attempt(const Test& test) {
    subsumption tried = *this;
    if (!test(tried)) return false;
    *this = tried;
    return true;
  }

 public:
  constexpr bool holds(const outline& general, const outline& special) {
    if (special.kind == term_kind::named && special.child(0).kind != term_kind::node)
      return holds(general, special.child(1));
    if (general.kind == term_kind::named && general.child(0).kind == term_kind::value)
      return holds(general.child(0), special) && holds(general.child(1), special);
    if (general.kind == term_kind::shared)
      return holds(general.child(), special.kind == term_kind::shared ? special.child() : special);
    if (general.is_capture()) return captures(general, special);
    if (special.kind == term_kind::either) {
      for (const outline* alternative : special.children) {
        if (!subsumption{*this}.holds(general, *alternative)) return false;
      }
      return true;
    }
    if (general.kind == term_kind::either) {
      for (const outline* alternative : general.children) {
        if (attempt([&](subsumption& s) { return s.holds(*alternative, special); })) return true;
      }
      return false;
    }
    if (general.kind != special.kind || general.children.size() != special.children.size()) return false;
    if (general.kind == term_kind::operation) return holds_of_operations(general, special);
    if (general.kind == term_kind::setting || general.kind == term_kind::optional)
      return general.name == special.name && holds(general.child(), special.child());
    return general.children.empty() && same_term(general, special);
  }

 private:
  constexpr bool holds_of_operations(const outline& general, const outline& special) {
    // An operation on constants is folded as it is built, and so never met.
    if (general.op_id == 0 || general.op_id != special.op_id || !contains(special, term_kind::value))
      return false;
    const std::size_t count = general.children.size();
    const auto in_order = [&](std::size_t swap) {
      return attempt([&](subsumption& s) {
        for (std::size_t i = 0; i < count; ++i) {
          if (!s.holds(general.child(i), special.child(i ^ swap))) return false;
        }
        return true;
      });
    };
    return in_order(0) || (count == 2 && general.op->is(trait::commutative) && in_order(1));
  }

  constexpr bool captures(const outline& capture, const outline& special) {
    const bool is_literal = special.is_number() || special.kind == term_kind::list;
    const bool is_single = special.is_operand() && !special.is_run() && special.kind != term_kind::optional &&
                           special.kind != term_kind::none;
    const bool fits = capture.kind == special.kind || (capture.kind == term_kind::value && is_single) ||
                      (capture.kind == term_kind::constant && is_literal) ||
                      capture.kind == term_kind::attribute;
    if (!fits || !capture.children.empty() || count_ == ids_.size()) return false;
    for (std::size_t i = 0; i < count_; ++i) {
      if (ids_[i] == capture.id)
        return same_term(*terms_[i], special) && !contains(special, term_kind::either);
    }
    ids_[count_] = capture.id;
    terms_[count_++] = &special;
    return true;
  }

  std::array<std::uint64_t, 12> ids_{};
  std::array<const outline*, 12> terms_{};
  std::size_t count_ = 0;
};

/// What the tests between rules need of each, so that most pairs are told apart by a few integers.
struct rule_summary {
  const rule_info* rule;
  std::uint64_t name_id = 0;
  bool always_fires = false;  ///< Wherever its pattern matches, unless the driver refuses.
  /// A bit for each operator that the pattern must have, that it may have, and that the replacement has.
  std::uint64_t needs = 0;
  std::uint64_t reads = 0;
  std::uint64_t makes = 0;
};

constexpr std::uint64_t operator_bit(const outline& form) {
  return form.op_id != 0 ? std::uint64_t{1} << (form.op_id >> 32U) % 64 : 0;
}

constexpr std::uint64_t operator_bits(const outline& form, bool only_certain) {
  const bool is_uncertain = form.kind == term_kind::either || form.kind == term_kind::maybe ||
                            form.kind == term_kind::optional || form.is_capture();
  std::uint64_t bits = operator_bit(form);
  for (std::size_t i = 0; i < form.children.size() && !(only_certain && is_uncertain); ++i)
    bits |= operator_bits(form.child(i), only_certain);
  return bits;
}

constexpr bool is_unconditional(const rule_info& rule) {
  return !rule.whole_graph && rule.guards.empty() && rule.assumption.empty();
}

constexpr rule_summary summarize(const rule_info& rule) {
  if (rule.whole_graph) return {&rule, hash_name(rule.name)};
  return {&rule,
          hash_name(rule.name),
          is_unconditional(rule) && !rule.opt_in && !contains(*rule.replacement, term_kind::function),
          operator_bits(*rule.pattern, true),
          operator_bits(*rule.pattern, false),
          operator_bits(*rule.replacement, false)};
}

constexpr bool has_wrong_algebra(const rule_info& rule) {
  return is_unconditional(rule) && rule.tolerance == 0 && !may_be_equal(*rule.pattern, *rule.replacement);
}

constexpr int first_opset_of(const outline& form) {
  constexpr int oldest = 7;
  int first = form.op_id != 0 && form.op->domain.empty() ? std::max(form.op->since, oldest) : oldest;
  for (const outline* child : form.children) first = std::max(first, first_opset_of(*child));
  return first;
}

/// Whether a replacement has no operator that might reject what the pattern has accepted, as Gemm rejects the
/// batches of a MatMul.
constexpr bool fits_all_matches(const outline& made, std::uint64_t matched_operators) {
  if (made.op_id != 0 && !made.op->is(trait::elementwise) && (operator_bit(made) & matched_operators) == 0)
    return false;
  for (const outline* child : made.children) {
    if (!fits_all_matches(*child, matched_operators)) return false;
  }
  return true;
}

/// The later rule may be there for 16-bit floats, or for the shapes or the opset that the earlier one cannot
/// do.
constexpr bool shadows(const rule_info& earlier, const rule_info& later) {
  return !later.whole_graph && (!earlier.approximate || later.approximate) && (!earlier.last || later.last) &&
         subsumption{}.holds(*earlier.pattern, *later.pattern) &&
         fits_all_matches(*earlier.replacement, operator_bits(*earlier.pattern, true)) &&
         first_opset_of(*earlier.replacement) <=
             std::max(first_opset_of(*later.pattern), first_opset_of(*later.replacement));
}

constexpr bool fires_on_result(const rule_info& rule, const rule_info& maker) {
  return subsumption{}.holds(*rule.pattern, *maker.replacement);
}

/// What is wrong between the rule at `b` and one of those from `first` up to it.
constexpr finding fault_with_earlier(const rule_summary* first, const rule_summary* b) {
  for (const rule_summary* a = first; a != b; ++a) {
    if (a->name_id == b->name_id) return {fault::repeated_name, a->rule->name};
    if (!a->always_fires) continue;
    if ((a->needs & ~b->reads) == 0 && shadows(*a->rule, *b->rule))
      return {fault::shadowed, a->rule->name, b->rule->name};
    if (b->always_fires && (a->needs & ~b->makes) == 0 && (b->needs & ~a->makes) == 0 &&
        fires_on_result(*a->rule, *b->rule) && fires_on_result(*b->rule, *a->rule))
      return {fault::undo_each_other, a->rule->name, b->rule->name};
  }
  return {};
}

}  // namespace graft::pattern::detail
