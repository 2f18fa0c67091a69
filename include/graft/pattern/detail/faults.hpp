#pragma once

#include <graft/core/fixed_string.hpp>
#include <graft/pattern/detail/outline.hpp>

#include <array>
#include <cstddef>
#include <initializer_list>
#include <string_view>

/// What the compiler refuses in a rule, and the words that it uses.
namespace graft::pattern::detail {

/// A name at fault, as a template argument.
struct culprit {
  std::array<char, 96> name{};
  std::size_t length = 0;

  constexpr culprit() = default;
  constexpr culprit(std::string_view text, std::string_view other = {}) {
    for (const std::string_view part : {text, std::string_view{other.empty() ? "" : ", "}, other}) {
      for (std::size_t i = 0; i < part.size() && length < name.size(); ++i) name[length++] = part[i];
    }
  }
};

/// The name alone. Compilers print the arguments of the template in which an assertion fails, so a function
/// that takes this and does nothing but assert puts the name right beside the message.
template <culprit Culprit>
inline constexpr auto spelled = [] {
  char name[Culprit.length + 1]{};  // NOLINT(*-avoid-c-arrays): what a fixed_string is made of
  for (std::size_t i = 0; i < Culprit.length; ++i) name[i] = Culprit.name[i];
  return fixed_string{name};
}();

enum class fault : std::uint8_t {
  none,
  operand_count,
  no_such_attribute,
  no_such_input,
  input_given_twice,
  no_such_output,
  no_such_word,
  missing_attribute,
  attribute_type,
  value_as_number,
  foreign_attributes,
  no_root,
  unconnected_roots,
  root_count,
  misplaced_term,
  nothing_to_repeat,
  not_a_node,
  two_kinds,
  unbound,
  unbound_in_guard,
  unbound_in_example,
  no_change,
  wrong_algebra,
  repeated_name,
  undo_each_other,
  shadowed,
};

/// A fault, and the one or two names that it is blamed on.
struct finding {
  fault what = fault::none;
  std::string_view name = {};
  std::string_view other_name = {};

  [[nodiscard]] constexpr culprit where() const { return {name, other_name}; }
  constexpr explicit operator bool() const { return what != fault::none; }
};

constexpr finding first_of(std::initializer_list<finding> findings) {
  for (const finding& found : findings) {
    if (found) return found;
  }
  return {};
}

template <fixed_string Culprit, fault Fault>
constexpr void report() {
  static_assert(Fault != fault::operand_count,
                "wrong number of operands: give the operator the inputs that its signature lists");
  static_assert(Fault != fault::no_such_attribute,
                "the operator has no such attribute: use a name from its signature");
  static_assert(Fault != fault::no_such_input,
                "the operator has no such input: use a name from its signature");
  static_assert(Fault != fault::input_given_twice,
                "this input is given by its place and by its name: drop one");
  static_assert(Fault != fault::no_such_output,
                "the operator has no such output: count them in its signature, from 0");
  static_assert(Fault != fault::no_such_word,
                "the attribute cannot be this word: use one that its signature lists");
  static_assert(Fault != fault::missing_attribute,
                "the operator requires this attribute: give it, or capture it with other_attributes");
  static_assert(Fault != fault::attribute_type,
                "an attribute has the wrong type: give it the type that the signature of its operator says");
  static_assert(Fault != fault::value_as_number,
                "a value is passed where the function takes a number or a word: take it as const tensor&");
  static_assert(Fault != fault::foreign_attributes,
                "other_attributes cannot move to a different operator: name the node, and use amend<Op>");
  static_assert(Fault != fault::no_root, "the pattern has no operator at its root: start it with one");
  static_assert(Fault != fault::unconnected_roots,
                "the roots are not connected: let each share a value capture with an earlier one");
  static_assert(Fault != fault::root_count,
                "the pattern and the replacement differ in their number of roots: give one result for each");
  static_assert(Fault != fault::misplaced_term,
                "a term is on the wrong side: apply, amend and name_of belong in the replacement; either, "
                "maybe, optional, shared and names in the pattern");
  static_assert(Fault != fault::nothing_to_repeat,
                "each has nothing to repeat for: use values or constants in it");
  static_assert(
      Fault != fault::not_a_node,
      "this capture is not a node: name an operation with it in the pattern, or make it with one_of");
  static_assert(
      Fault != fault::two_kinds,
      "one capture is used as two kinds: give each value, constant and attribute a name of its own");
  static_assert(Fault != fault::unbound,
                "the replacement uses a capture that the pattern does not bind: add it to the pattern, in "
                "every alternative");
  static_assert(
      Fault != fault::unbound_in_guard,
      "the guard uses a capture that the pattern does not bind: add it to the pattern, in every alternative");
  static_assert(Fault != fault::unbound_in_example,
                "the example pins a capture that the rule does not have: use a name from the pattern");
  static_assert(Fault != fault::no_change,
                "the replacement equals the pattern, so the rule would never end: change one of them");
  static_assert(
      Fault != fault::wrong_algebra,
      "the two sides are not equal as algebra: correct one, or add the guard that makes them equal");
  static_assert(Fault != fault::repeated_name,
                "two rules have the same name: rename one, since users switch rules on and off by name");
  static_assert(Fault != fault::undo_each_other,
                "two rules undo each other, so they would never end: drop one, or add a guard");
  static_assert(
      Fault != fault::shadowed,
      "the second rule never fires, since the first takes all its matches: put it first, or add a guard");
}

/// What is wrong with the parts of an operation or an amendment, for this operator.
constexpr finding fault_in_parts(const outline& form, const op_schema& op) {
  for (const outline* part : form.parts()) {
    if (part->kind == term_kind::port && op.input_index(part->name) == op.inputs.size())
      return {fault::no_such_input, part->name};
    if (part->kind == term_kind::port && !form.has_run() && op.input_index(part->name) < form.operand_count())
      return {fault::input_given_twice, part->name};
    if (part->kind != term_kind::setting) continue;
    const std::size_t slot = op.attribute_index(part->name);
    if (slot == op.attributes.size()) return {fault::no_such_attribute, part->name};
    if (part->child().kind == term_kind::word && !op.attributes[slot].allows(part->child().name))
      return {fault::no_such_word, part->child().name};
  }
  std::size_t required = 0;
  for (std::size_t i = 0; i < op.inputs.size(); ++i) required = op.inputs[i].is_required() ? i + 1 : required;
  std::size_t given = 0;
  for (const outline* part : form.parts()) given += part->is_operand() && !part->is_run() ? 1U : 0U;
  // A function may return several operands.
  const bool is_open = form.has_run() || form.has_part(term_kind::function) ||
                       form.has_part(term_kind::port) || (form.kind == term_kind::amend && given == 0);
  const bool fits = (is_open || given >= required) && (given == 0 || given <= op.inputs.size() ||
                                                       (!op.inputs.empty() && op.inputs.back().repeats()));
  return {fits ? fault::none : fault::operand_count, op.name};
}

constexpr finding fault_in_operation(const outline& form) {
  if (form.op_id != 0) return fault_in_parts(form, *form.op);
  for (const outline* part : form.parts()) {  // Operators that share a trait need not share any name.
    if (part->kind == term_kind::port) return {fault::no_such_input, part->name};
    if (part->kind == term_kind::setting) return {fault::no_such_attribute, part->name};
  }
  return {};
}

}  // namespace graft::pattern::detail
