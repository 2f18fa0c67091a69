#pragma once

#include <graft/pattern/detail/faults.hpp>
#include <graft/pattern/detail/outline.hpp>

#include <cstdint>
#include <string_view>

/// What can be wrong with one rule, found at compile time by plain walks over its outlines.
namespace graft::pattern::detail {

/// Whether every way to match the pattern mentions the capture.
constexpr bool binds(const outline& pattern, const outline& capture) {
  if (pattern.is_capture() && pattern.id == capture.id) return true;
  std::size_t binding = 0;
  for (const outline* child : pattern.children) binding += binds(*child, capture) ? 1U : 0U;
  return pattern.kind == term_kind::either ? binding == pattern.children.size() : binding > 0;
}

constexpr bool mentions(const outline& form, const outline& capture) {
  if (form.is_capture() && form.id == capture.id) return true;
  for (const outline* child : form.children) {
    if (mentions(*child, capture)) return true;
  }
  return false;
}

constexpr bool has_other_kind(const outline& form, const outline& capture) {
  if (form.is_capture() && form.id == capture.id && form.kind != capture.kind) return true;
  for (const outline* child : form.children) {
    if (has_other_kind(*child, capture)) return true;
  }
  return false;
}

/// The kind of the attribute from which the pattern first takes a capture.
constexpr attribute_kind captured_kind(const outline& pattern, const outline& capture) {
  for (const outline* part : pattern.children) {
    if (part->kind == term_kind::setting && part->child().id == capture.id)
      return pattern.op->attributes[pattern.op->attribute_index(part->name)].kind;
    if (const attribute_kind kind = captured_kind(*part, capture); kind != attribute_kind::absent)
      return kind;
  }
  return attribute_kind::absent;
}

constexpr bool can_be(attribute_kind wanted, const outline& given, const outline& pattern) {
  switch (given.kind) {
    case term_kind::number:
    case term_kind::rough_number:
      return wanted == attribute_kind::real ||
             (wanted == attribute_kind::integer &&
              given.number == static_cast<double>(static_cast<std::int64_t>(given.number)));
    case term_kind::list: return wanted == attribute_kind::integers;
    case term_kind::word:
    case term_kind::name_of: return wanted == attribute_kind::string;
    case term_kind::extent: return wanted == attribute_kind::integer;
    case term_kind::attribute: return wanted == captured_kind(pattern, given);
    case term_kind::function: return wanted == given.result_kind;
    default: return given.kind == term_kind::none;
  }
}

/// The operator whose attributes a capture takes, or 0.
constexpr std::uint64_t operator_taking(const outline& form, const outline& capture) {
  for (const outline* part : form.children) {
    if (part->kind == term_kind::other_attributes && part->id == capture.id) return form.op_id;
    if (const std::uint64_t id = operator_taking(*part, capture); id != 0) return id;
  }
  return 0;
}

/// Whether every way to match a term starts at a node.
constexpr bool has_root(const outline& form) {
  switch (form.kind) {
    case term_kind::operation:
    case term_kind::output:
    case term_kind::node: return true;
    case term_kind::named: return has_root(form.child(1));
    case term_kind::maybe: return has_root(form.child().first_operand());
    case term_kind::each:
    case term_kind::either:
    case term_kind::outputs:
      for (const outline* child : form.children) {
        if (!has_root(*child)) return false;
      }
      return true;
    default: return false;
  }
}

/// Equal but for `shared`, `optional`, names, constraints and the order of commutative operands.
constexpr bool same_term(const outline& a, const outline& b) {
  if (a.kind == term_kind::named && b.kind != term_kind::named)
    return same_term(a.child(0), b) || same_term(a.child(1), b);
  if (a.kind != b.kind && (a.kind == term_kind::shared || a.kind == term_kind::optional))
    return same_term(a.child(), b);
  if (a.kind != b.kind || a.op_id != b.op_id || a.id != b.id) return false;
  if (a.is_capture()) return true;
  if (a.name != b.name || a.index != b.index || a.number != b.number) return false;
  if (a.children.size() != b.children.size() || a.list.size() != b.list.size()) return false;
  bool same = true;
  for (std::size_t i = 0; i < a.list.size(); ++i) same = same && a.list[i] == b.list[i];
  for (std::size_t i = 0; i < a.children.size(); ++i) same = same && same_term(a.child(i), b.child(i));
  const bool swappable = a.op_id != 0 && a.op->is(trait::commutative) && a.children.size() == 2;
  return same || (swappable && same_term(a.child(0), b.child(1)) && same_term(a.child(1), b.child(0)));
}

/// The first finding of `check` on the operations that `capture` names.
template <class Check>
constexpr finding for_operators_of(const outline& form, const outline& capture, bool is_named,
                                   const Check& check) {
  if (is_named && form.kind == term_kind::operation) return check(form);
  if (form.kind == term_kind::named && form.child(0).id == capture.id)
    return for_operators_of(form.child(1), capture, true, check);
  is_named = is_named || (form.kind == term_kind::node && form.id == capture.id);
  for (const outline* child : form.children) {
    if (const finding found = for_operators_of(*child, capture, is_named, check)) return found;
  }
  return {};
}

/// Looks for faults in a term that is `pattern`, or reads its captures.
struct inspection {
  std::string_view rule;
  const outline& pattern;
  const outline& replacement;
  /// What it is if the term has a capture that the pattern lacks. `none` for the pattern itself.
  fault if_unbound;

  /// `is_carried` says that the replacement takes this operation's node whole.
  [[nodiscard]] constexpr finding of(const outline& form, bool is_carried = false) const {
    if (form.is_capture()) return of_capture(form);
    if (const finding found = of_compound(form, is_carried)) return found;
    if (form.kind == term_kind::named) is_carried = carries(replacement, form.child(0).id);
    for (const outline* child : form.children) {
      if (const finding found = of(*child, is_carried && form.kind != term_kind::operation)) return found;
    }
    return {};
  }

 private:
  [[nodiscard]] constexpr bool is_pattern() const { return if_unbound == fault::none; }

  [[nodiscard]] constexpr finding of_capture(const outline& form) const {
    if (has_other_kind(pattern, form)) return {fault::two_kinds, form.name};
    if (!is_pattern() && !binds(pattern, form)) return {if_unbound, form.name};
    for (std::size_t i = 0; is_pattern() && form.kind != term_kind::node && i < form.children.size(); ++i) {
      if (const finding found = of(form.child(i))) return found;
    }
    return {};
  }

  [[nodiscard]] constexpr finding of_compound(const outline& form, bool is_carried) const {
    const finding misplaced{fault::misplaced_term, rule};
    switch (form.kind) {
      case term_kind::operation: return of_operation(form, is_carried);
      case term_kind::function: return is_pattern() ? misplaced : of_arguments(form);
      case term_kind::amend:
      case term_kind::name_of: return is_pattern() ? misplaced : of_node_reader(form);
      case term_kind::each:
        if (contains(form, term_kind::values) || contains(form, term_kind::constants)) return {};
        return {!is_pattern() && contains(form, term_kind::node) ? fault::none : fault::nothing_to_repeat,
                rule};
      case term_kind::named:
        return is_pattern() || form.child(0).kind == term_kind::node ? finding{} : misplaced;
      case term_kind::either: return is_pattern() || is_carried ? finding{} : misplaced;
      case term_kind::maybe:
      case term_kind::optional:
      case term_kind::shared: return is_pattern() ? finding{} : misplaced;
      case term_kind::shaped: return misplaced;
      default: return {};
    }
  }

  [[nodiscard]] constexpr finding of_operation(const outline& form, bool is_carried) const {
    for (const outline* part : form.children) {
      if (is_pattern() && (part->kind == term_kind::attribute || part->kind == term_kind::extent))
        return {fault::two_kinds, part->name};
      if (part->kind == term_kind::other_attributes && operator_taking(pattern, *part) != form.op_id &&
          mentions(replacement, *part))
        return {binds(pattern, *part) ? fault::foreign_attributes : if_unbound, part->name};
    }
    if (form.op_id == 0 || form.op->attributes.empty()) return {};
    if (const finding found = of_settings(form, *form.op)) return found;
    for (const attribute_spec& spec : form.op->attributes) {
      if (spec.when_absent == presence::required && !is_carried &&
          !form.has_part(term_kind::other_attributes) && !form.has_part(term_kind::setting, spec.name))
        return {fault::missing_attribute, spec.name};
    }
    return {};
  }

  [[nodiscard]] constexpr finding of_settings(const outline& form, const op_schema& op) const {
    for (const outline* part : form.parts()) {
      if (part->kind != term_kind::setting) continue;
      const outline& given = part->child();
      const bool is_attribute =
          given.kind == term_kind::attribute || (given.kind == term_kind::extent && !is_pattern());
      if (given.is_capture() && !is_attribute) return {fault::two_kinds, given.name};
      if (given.is_capture() && !is_pattern() && !binds(pattern, given)) return {if_unbound, given.name};
      if (!can_be(op.attributes[op.attribute_index(part->name)].kind, given, pattern))
        return {fault::attribute_type, part->name};
    }
    return {};
  }

  [[nodiscard]] constexpr finding of_arguments(const outline& call) const {
    for (std::size_t i = 0; i < call.children.size(); ++i) {
      const outline& given = call.child(i);
      const attribute_kind wanted = call.parameter_kinds[i];
      if (given.kind == term_kind::attribute && binds(pattern, given) && !can_be(wanted, given, pattern))
        return {fault::attribute_type, given.name};
      const bool is_value = given.kind <= term_kind::constants || given.kind == term_kind::node ||
                            given.kind == term_kind::operation;
      if (is_value && wanted >= attribute_kind::integer && wanted <= attribute_kind::string)
        return {fault::value_as_number, given.is_capture() ? given.name : call.name};
    }
    return {};
  }

  /// Holds `amend` to each operator that its capture may have.
  [[nodiscard]] constexpr finding of_node_reader(const outline& form) const {
    const outline& capture = form.child(0);
    if (!capture.is_capture()) return {fault::not_a_node, rule};
    if (!binds(pattern, capture)) return {if_unbound, capture.name};
    bool is_node = false;
    const finding found = for_operators_of(pattern, capture, false, [&](const outline& matched) {
      is_node = true;
      const outline& target = form.op_id != 0 ? form : matched;
      if (target.op_id == 0) return fault_in_operation(form);
      if (form.kind != term_kind::amend) return finding{};
      if (const finding in_parts = fault_in_parts(form, *target.op)) return in_parts;
      for (const attribute_spec& spec : target.op->attributes) {
        const bool is_inherited =
            matched.op_id == 0 || matched.op->attribute_index(spec.name) < matched.op->attributes.size();
        if (spec.when_absent == presence::required && !is_inherited &&
            !form.has_part(term_kind::setting, spec.name))
          return finding{fault::missing_attribute, spec.name};
      }
      return of_settings(form, *target.op);
    });
    return is_node ? found : finding{fault::not_a_node, capture.name};
  }
};

/// Whether a term has a value or a constant that `other` mentions.
constexpr bool shares_value(const outline& form, const outline& other) {
  if (form.kind <= term_kind::constant) return mentions(other, form);
  for (const outline* child : form.children) {
    if (shares_value(*child, other)) return true;
  }
  return false;
}

constexpr bool has_connected_roots(const outline& pattern) {
  for (std::size_t i = 0; i < root_count(pattern); ++i) {
    const bool repeats = root(pattern, i).kind == term_kind::each;
    bool is_connected = repeats ? root_count(pattern) == 1 && (contains(pattern, term_kind::value) ||
                                                               contains(pattern, term_kind::constant))
                                : i == 0;
    for (std::size_t earlier = 0; !repeats && earlier < i; ++earlier)
      is_connected = is_connected || shares_value(root(pattern, i), root(pattern, earlier));
    if (!is_connected) return false;
  }
  return true;
}

/// The number of results that a side of a rule has, or 0 if only a match can tell.
constexpr std::size_t result_count(const outline& side) {
  for (std::size_t i = 0; i < root_count(side); ++i) {
    const outline& one = root(side, i);
    const bool is_node = one.kind == term_kind::node || one.kind == term_kind::amend ||
                         (one.kind == term_kind::named && one.child(0).kind == term_kind::node);
    if (is_node || one.is_run() || one.kind == term_kind::function) return 0;
  }
  return root_count(side);
}

constexpr bool has_a_result_for_each_root(const outline& pattern, const outline& replacement) {
  const std::size_t roots = root(pattern, 0).kind == term_kind::each ? SIZE_MAX : result_count(pattern);
  if (replacement.kind == term_kind::operation)
    return roots <= replacement.op->outputs.size() || replacement.op->outputs.back().repeats();
  return roots == 0 || result_count(replacement) == 0 || roots == result_count(replacement);
}

/// Blames the rule itself, by its `name`, for a fault that no capture or attribute has.
constexpr finding fault_in_pattern(std::string_view name, const outline& pattern,
                                   const outline& replacement) {
  if (contains(pattern, term_kind::broken)) return {};
  if (!has_root(pattern) || pattern.kind == term_kind::each) return {fault::no_root, name};
  if (const finding found = inspection{name, pattern, replacement, fault::none}.of(pattern)) return found;
  return {has_connected_roots(pattern) ? fault::none : fault::unconnected_roots, name};
}

constexpr finding fault_in_rule(std::string_view name, const outline& pattern, const outline& replacement) {
  if (contains(pattern, term_kind::broken) || contains(replacement, term_kind::broken)) return {};
  if (const finding found = fault_in_pattern(name, pattern, replacement)) return found;
  if (same_term(pattern, replacement)) return {fault::no_change, name};
  if (const finding found = inspection{name, pattern, replacement, fault::unbound}.of(replacement))
    return found;

  return {has_a_result_for_each_root(pattern, replacement) ? fault::none : fault::root_count, name};
}

constexpr finding fault_in_guard(std::string_view name, const outline& pattern, const outline& guard) {
  if (contains(pattern, term_kind::broken) || contains(guard, term_kind::broken)) return {};
  return inspection{name, pattern, guard, fault::unbound_in_guard}.of(guard);
}

/// Each pin has to be of a capture in the term that is built, or in another pin.
constexpr finding fault_in_example(const outline& pattern, const outline& example) {
  if (contains(pattern, term_kind::broken) || contains(example, term_kind::broken)) return {};
  for (const outline* pin : example.children) {
    if (pin->kind != term_kind::named || pin->child(0).kind == term_kind::node) continue;
    bool is_known = mentions(pattern, pin->child(0));
    for (const outline* other : example.children) {
      const bool is_pin = other->kind == term_kind::named && other->child(0).kind != term_kind::node;
      is_known = is_known || mentions(is_pin ? other->child(1) : *other, pin->child(0));
    }
    if (!is_known) return {fault::unbound_in_example, pin->child(0).name};
  }
  return {};
}

}  // namespace graft::pattern::detail
