#pragma once

#include <graft/ops/descriptor.hpp>

#include <cstdint>
#include <span>
#include <string_view>

namespace graft::ir {
class value;
}

namespace graft::pattern {

class rewriter;

namespace detail {

struct argument;

enum class term_kind : std::uint8_t {
  // Captures. The children of a value are its constraints, and those of a node the operators that it may
  // have.
  value,
  constant,
  values,
  constants,
  attribute,
  other_attributes,
  extent,
  node,
  // Literals.
  number,
  rough_number,
  list,
  word,
  shaped,
  none,
  // Constraints, and the axes of one that are neither numbers nor captures.
  of_type,
  of_shape,
  any_extent,
  any_axes,
  // Terms with children.
  operation,  ///< Operands, ports, settings and other attributes, in the order written.
  setting,
  port,
  output,
  outputs,
  named,  ///< A capture, and the term that it names.
  either,
  maybe,
  optional,
  shared,
  each,
  chain,  ///< A node capture, and the term at which its steps end.
  amend,  ///< A capture, and then what an operation has.
  name_of,
  function,
  example,
  broken,  ///< Stands in for a term that failed a check, so that one mistake gives one error.
};

/// A term's type as constant data. Checking, printing, building and testing a rule are plain walks over
/// these, so only the matcher is instantiated for each rule.
struct outline {
  term_kind kind;
  std::string_view name = {};  ///< Of a capture, attribute, port or function, or the word itself.
  std::uint64_t id = 0;        ///< The hash of a capture's name.
  std::span<const outline* const> children = {};
  const op_schema* op = nullptr;  ///< Of an operation or an amendment, if it names one.
  std::uint64_t op_id = 0;        ///< That of `op`, or 0.
  const op_descriptor& (*descriptor)() = nullptr;
  trait traits = trait::none;  ///< Of an operation without an `op`.
  std::size_t index = 0;       ///< Of an output.
  double number = 0;
  std::span<const std::int64_t> list = {};
  type_set types = {};  ///< Of a list, a shaped term or a constraint. Empty if any will do.

  /// Calls `function`; false if that declines.
  bool (*call)(const void* function, rewriter&, std::span<const argument>, argument& result) = nullptr;
  const void* function = nullptr;
  std::span<const attribute_kind> parameter_kinds = {};  ///< `absent` where a parameter is no attribute.
  attribute_kind result_kind = attribute_kind::absent;
  /// Whether a chain may have these steps. Null if it may have any.
  bool (*admits)(std::span<ir::value* const>) = nullptr;

  [[nodiscard]] constexpr bool is_capture() const { return kind <= term_kind::node; }
  [[nodiscard]] constexpr bool is_list() const {
    return kind == term_kind::values || kind == term_kind::constants;
  }
  [[nodiscard]] constexpr bool is_constant() const {
    return kind == term_kind::constant || kind == term_kind::constants;
  }
  [[nodiscard]] constexpr bool is_number() const {
    return kind == term_kind::number || kind == term_kind::rough_number;
  }
  /// Whether, as a part of an operation, it takes the next place among the operands.
  [[nodiscard]] constexpr bool is_operand() const {
    return kind != term_kind::setting && kind != term_kind::other_attributes && kind != term_kind::port;
  }
  /// Whether it takes any number of those places.
  [[nodiscard]] constexpr bool is_run() const { return is_list() || kind == term_kind::each; }

  [[nodiscard]] constexpr const outline& child(std::size_t i = 0) const { return *children[i]; }

  /// The operands, ports and attributes of an operation or an amendment.
  [[nodiscard]] constexpr std::span<const outline* const> parts() const {
    return children.subspan(kind == term_kind::amend ? 1 : 0);
  }

  [[nodiscard]] constexpr bool has_part(term_kind wanted, std::string_view called = {}) const {
    for (const outline* part : parts()) {
      if (part->kind == wanted && (called.empty() || part->name == called)) return true;
    }
    return false;
  }

  [[nodiscard]] constexpr std::size_t operand_count() const {
    std::size_t count = 0;
    for (const outline* part : parts()) count += part->is_operand() ? 1U : 0U;
    return count;
  }

  [[nodiscard]] constexpr bool has_run() const {
    for (const outline* part : parts()) {
      if (part->is_run()) return true;
    }
    return false;
  }

  [[nodiscard]] constexpr const outline& first_operand() const {
    std::size_t i = 0;
    while (!child(i).is_operand()) ++i;
    return child(i);
  }

  /// Whether an operation, or a node capture, takes this operator.
  [[nodiscard]] constexpr bool takes(const op_schema& candidate) const {
    if (kind == term_kind::operation) return op_id != 0 ? candidate.id == op_id : candidate.is(traits);
    for (const outline* one : children) {
      if (one->takes(candidate)) return true;
    }
    return false;
  }
};

/// A pattern's roots: the children of `outputs(...)`, or else the pattern itself.
constexpr std::size_t root_count(const outline& pattern) {
  return pattern.kind == term_kind::outputs ? pattern.children.size() : 1;
}
constexpr const outline& root(const outline& pattern, std::size_t i) {
  return pattern.kind == term_kind::outputs ? pattern.child(i) : pattern;
}

constexpr bool contains(const outline& form, term_kind kind) {
  if (form.kind == kind) return true;
  for (const outline* child : form.children) {
    if (contains(*child, kind)) return true;
  }
  return false;
}

/// How many nodes can lie between a pattern's root and its leaves. A chain counts as a few.
constexpr std::size_t depth_of(const outline& form) {
  constexpr std::size_t usual_chain = 8;
  std::size_t deepest = 0;
  for (const outline* child : form.children) deepest = std::max(deepest, depth_of(*child));
  return deepest + (form.kind == term_kind::operation ? 1 : form.kind == term_kind::chain ? usual_chain : 0);
}

/// Whether a replacement takes the node of this capture whole, with all that the pattern leaves unsaid.
constexpr bool carries(const outline& replacement, std::uint64_t capture) {
  const bool rebuilds = replacement.kind == term_kind::amend || replacement.kind == term_kind::named;
  if (rebuilds && replacement.child(0).id == capture) return true;
  for (const outline* child : replacement.children) {
    const bool is_read = replacement.kind == term_kind::function && child->kind == term_kind::node;
    if ((is_read && child->id == capture) || carries(*child, capture)) return true;
  }
  return false;
}

}  // namespace detail
}  // namespace graft::pattern
