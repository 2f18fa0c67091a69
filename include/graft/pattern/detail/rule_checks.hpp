#pragma once

#include <graft/pattern/detail/culprit.hpp>
#include <graft/pattern/outline.hpp>

#include <span>
#include <string_view>

/// What can be wrong with a rule, found at compile time by plain walks over its outlines.
namespace graft::pattern::detail {

/// The first culprit that `find` reports for a term or any term within it.
template <class Find>
constexpr culprit search(const outline& form, const Find& find) {
  culprit result = find(form);
  for (std::size_t i = 0; !result.found && i < form.children.size(); ++i)
    result = search(form.child(i), find);
  return result;
}

constexpr bool contains(const outline& form, term_kind kind) {
  bool found = form.kind == kind;
  for (const outline* child : form.children) found = found || contains(*child, kind);
  return found;
}

/// Whether every way to match the pattern mentions the capture.
constexpr bool binds(const outline& pattern, const outline& capture) {
  if (pattern.is_capture()) return pattern.id == capture.id;
  std::size_t binding = 0;
  for (const outline* child : pattern.children) binding += binds(*child, capture) ? 1U : 0U;
  return pattern.kind == term_kind::either ? binding == pattern.children.size() : binding > 0;
}

constexpr culprit unbound_capture(const outline& pattern, const outline& reader) {
  return search(reader, [&](const outline& t) {
    return t.is_capture() && !binds(pattern, t) ? culprit{t.name} : culprit{};
  });
}

constexpr bool has_other_kind(const outline& form, const outline& capture) {
  bool found = form.is_capture() && form.id == capture.id && form.kind != capture.kind;
  for (const outline* child : form.children) found = found || has_other_kind(*child, capture);
  return found;
}

/// A capture that two terms declare differently, or an attribute that stands where an operand must.
constexpr culprit capture_of_two_kinds(const outline& pattern, const outline& reader) {
  const culprit redeclared = search(reader, [&](const outline& t) {
    return t.is_capture() && has_other_kind(pattern, t) ? culprit{t.name} : culprit{};
  });
  if (redeclared.found) return redeclared;
  return search(reader, [&](const outline& t) {
    for (const outline* part : t.children) {
      const bool as_attribute =
          t.kind == term_kind::setting && part->is_capture() && part->kind != term_kind::attribute;
      const bool as_operand =
          &reader == &pattern && t.kind == term_kind::operation && part->kind == term_kind::attribute;
      if (as_attribute || as_operand) return culprit{part->name};
    }
    return culprit{};
  });
}

/// The kind of the attribute from which the pattern first takes a capture.
constexpr attribute_kind captured_kind(const outline& pattern, const outline& capture) {
  for (const outline* part : pattern.children) {
    if (part->kind == term_kind::setting && part->child().id == capture.id)
      return pattern.op->attributes[pattern.slot_of(*part)].kind;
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
    case term_kind::word: return wanted == attribute_kind::string;
    case term_kind::attribute: return wanted == captured_kind(pattern, given);
    case term_kind::function: return wanted == given.result_kind;
    default: return false;
  }
}

constexpr culprit mistyped_attribute(const outline& pattern, const outline& reader) {
  return search(reader, [&](const outline& t) {
    for (std::size_t i = 0; i < t.children.size(); ++i) {
      const outline& part = t.child(i);
      if (part.kind == term_kind::setting &&
          !can_be(t.op->attributes[t.slot_of(part)].kind, part.child(), pattern))
        return culprit{part.name};
      const bool passed = part.kind == term_kind::attribute && i < t.parameter_kinds.size();
      if (passed && !can_be(t.parameter_kinds[i], part, pattern)) return culprit{part.name};
    }
    return culprit{};
  });
}

constexpr std::uint64_t operator_taking(const outline& form, const outline& capture) {
  for (const outline* part : form.children) {
    if (part->kind == term_kind::other_attributes && part->id == capture.id)
      return form.kind == term_kind::operation ? form.op->id : 0;
    if (const std::uint64_t id = operator_taking(*part, capture); id != 0) return id;
  }
  return 0;
}

/// Other attributes that go from one operator to a different one.
constexpr culprit foreign_attributes(const outline& pattern, const outline& reader) {
  return search(reader, [&](const outline& t) {
    for (const outline* part : t.children) {
      const bool forwarded = t.kind == term_kind::operation && part->kind == term_kind::other_attributes;
      if (forwarded && operator_taking(pattern, *part) != t.op->id) return culprit{part->name};
    }
    return culprit{};
  });
}

/// Equal but for `shared`, `optional`, names and the order of commutative operands.
constexpr bool same_term(const outline& a, const outline& b) {
  if (a.kind == term_kind::named) return same_term(a.child(0), b) || same_term(a.child(1), b);
  if (a.kind == term_kind::shared || a.kind == term_kind::optional) return same_term(a.child(), b);
  if (a.kind != b.kind || a.name != b.name || a.index != b.index || a.number != b.number) return false;
  if (a.children.size() != b.children.size() || a.list.size() != b.list.size()) return false;
  if (a.kind == term_kind::operation && a.op->id != b.op->id) return false;
  bool same = true;
  for (std::size_t i = 0; i < a.list.size(); ++i) same = same && a.list[i] == b.list[i];
  for (std::size_t i = 0; i < a.children.size(); ++i) same = same && same_term(a.child(i), b.child(i));
  const bool swappable =
      a.kind == term_kind::operation && a.op->is(trait::commutative) && a.children.size() == 2;
  return same || (swappable && same_term(a.child(0), b.child(1)) && same_term(a.child(1), b.child(0)));
}

/// Whether every way to match the pattern starts at a node.
constexpr bool has_root(const outline& pattern) {
  switch (pattern.kind) {
    case term_kind::operation:
    case term_kind::output:
    case term_kind::node: return true;
    case term_kind::named: return has_root(pattern.child(1));
    case term_kind::maybe: return has_root(pattern.child().first_operand());
    case term_kind::either:
    case term_kind::outputs: {
      bool all = true;
      for (const outline* child : pattern.children) all = all && has_root(*child);
      return all;
    }
    default: return false;
  }
}

enum class fault : std::uint8_t {
  none,
  no_root,
  misplaced_term,
  two_kinds,
  unbound,
  unbound_in_guard,
  attribute_type,
  foreign_attributes,
  no_change
};

struct finding {
  fault what = fault::none;
  culprit where = {};
};

/// The first thing wrong with a term that reads the captures of `pattern`, or is that pattern.
constexpr finding fault_in_reader(const outline& pattern, const outline& reader, fault if_unbound) {
  if (contains(pattern, term_kind::broken) || contains(reader, term_kind::broken)) return {};
  if (const culprit c = capture_of_two_kinds(pattern, reader); c.found) return {fault::two_kinds, c};
  if (const culprit c = unbound_capture(pattern, reader); c.found && if_unbound != fault::none)
    return {if_unbound, c};
  if (const culprit c = mistyped_attribute(pattern, reader); c.found) return {fault::attribute_type, c};
  if (const culprit c = foreign_attributes(pattern, reader); c.found) return {fault::foreign_attributes, c};
  return {};
}

/// Blames the rule itself, by its `name`, for a fault that no capture or attribute has.
constexpr finding fault_in_rule(std::string_view name, const outline& pattern, const outline& replacement) {
  if (contains(pattern, term_kind::broken) || contains(replacement, term_kind::broken)) return {};
  if (!has_root(pattern)) return {fault::no_root, name};
  if (contains(pattern, term_kind::function) || contains(pattern, term_kind::shaped))
    return {fault::misplaced_term, name};
  for (const term_kind kind : {term_kind::either, term_kind::maybe, term_kind::named, term_kind::shared,
                               term_kind::optional, term_kind::shaped}) {
    if (contains(replacement, kind) && !same_term(pattern, replacement) && &pattern != &replacement)
      return {fault::misplaced_term, name};
  }
  if (const finding f = fault_in_reader(pattern, pattern, fault::none); f.what != fault::none) return f;
  if (const finding f = fault_in_reader(pattern, replacement, fault::unbound); f.what != fault::none)
    return f;
  return {&pattern == &replacement || same_term(pattern, replacement) ? fault::no_change : fault::none, name};
}

template <fixed_string Culprit, fault Fault>
constexpr void report() {
  static_assert(Fault != fault::no_root, "the pattern has no operator at its root: start it with one");
  static_assert(Fault != fault::misplaced_term,
                "a term is on the wrong side: apply belongs in the replacement; either, maybe, optional, "
                "shared and names in the pattern");
  static_assert(
      Fault != fault::two_kinds,
      "one capture is used as two kinds: give each value, constant and attribute a name of its own");
  static_assert(Fault != fault::unbound,
                "the replacement uses a capture that the pattern does not bind: add it to the pattern, in "
                "every alternative");
  static_assert(
      Fault != fault::unbound_in_guard,
      "the guard uses a capture that the pattern does not bind: add it to the pattern, in every alternative");
  static_assert(Fault != fault::attribute_type,
                "an attribute has the wrong type: give it the type that the signature of its operator says");
  static_assert(
      Fault != fault::foreign_attributes,
      "other_attributes cannot move to a different operator: capture and pass each attribute by name");
  static_assert(Fault != fault::no_change,
                "the replacement equals the pattern, so the rule would never end: change one of them");
}

}  // namespace graft::pattern::detail
