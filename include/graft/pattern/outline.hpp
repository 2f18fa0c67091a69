#pragma once

#include <graft/ops/descriptor.hpp>

#include <cstdint>
#include <span>
#include <string_view>

namespace graft::pattern {

class rewriter;

namespace detail {

struct argument;

enum class term_kind : std::uint8_t {
  // Captures.
  value,
  constant,
  values,
  attribute,
  other_attributes,
  node,
  // Literals.
  number,
  rough_number,
  list,
  word,
  shaped,
  // Terms with children.
  operation,  ///< Operands, attribute settings and other attributes, in the order written.
  setting,
  output,
  outputs,
  named,  ///< A capture, and the term that it names.
  either,
  maybe,
  optional,
  shared,
  function,
  example,
  broken,  ///< Stands in for a term that failed a check, so that one mistake gives one error.
};

/// A term's type as constant data. Checking, printing, building and testing a rule are plain walks over
/// these, so only the matcher is instantiated for each rule.
struct outline {
  term_kind kind;
  std::string_view name = {};  ///< Of a capture, attribute or function, or the word itself.
  std::uint64_t id = 0;        ///< The hash of a capture's name.
  std::span<const outline* const> children = {};
  const op_schema* op = nullptr;  ///< Of an operation, or the only operator that a node capture takes.
  std::uint64_t op_id = 0;        ///< That of `op`, or 0.
  const op_descriptor& (*descriptor)() = nullptr;
  std::size_t index = 0;  ///< Of an output.
  double number = 0;
  std::span<const std::int64_t> list = {};
  element_type type = element_type::unknown;  ///< Of a shaped term.

  /// Calls a function; false if it declines.
  bool (*call)(rewriter&, std::span<const argument>, argument& result) = nullptr;
  std::span<const attribute_kind> parameter_kinds = {};  ///< `absent` where a parameter is no attribute.
  attribute_kind result_kind = attribute_kind::absent;

  [[nodiscard]] constexpr bool is_capture() const { return kind <= term_kind::node; }
  [[nodiscard]] constexpr bool is_operand() const {
    return kind != term_kind::setting && kind != term_kind::other_attributes;
  }
  [[nodiscard]] constexpr const outline& child(std::size_t i = 0) const { return *children[i]; }

  [[nodiscard]] constexpr const outline& first_operand() const {
    std::size_t i = 0;
    while (!child(i).is_operand()) ++i;
    return child(i);
  }

  /// The attribute that a setting among this operation's children is for.
  [[nodiscard]] constexpr std::size_t slot_of(const outline& setting) const {
    return op->attribute_index(setting.name);
  }

  /// A bit for each attribute slot that this operation's settings name.
  [[nodiscard]] constexpr std::uint64_t mentioned_slots() const {
    std::uint64_t mask = 0;
    for (const outline* part : children) {
      if (part->kind == term_kind::setting) mask |= std::uint64_t{1} << slot_of(*part);
    }
    return mask;
  }
};

/// A pattern's roots: the children of `outputs(...)`, or else the pattern itself.
constexpr std::size_t root_count(const outline& pattern) {
  return pattern.kind == term_kind::outputs ? pattern.children.size() : 1;
}
constexpr const outline& root(const outline& pattern, std::size_t i) {
  return pattern.kind == term_kind::outputs ? pattern.child(i) : pattern;
}

}  // namespace detail
}  // namespace graft::pattern
