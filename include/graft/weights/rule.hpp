#pragma once

#include <graft/core/extents.hpp>
#include <graft/core/fixed_string.hpp>
#include <graft/pattern/detail/matchers.hpp>
#include <graft/pattern/terms.hpp>

#include <cstdint>
#include <string_view>

namespace graft::weights {

/// Marks the weight in a rule's pattern. It matches a constant, also one behind Transposes.
inline constexpr auto weight = pattern::value<"weight">;

/// Says that an operand is a weight, and which of its axes has the output channels. Make one with `rule`.
struct weight_rule {
  std::string_view name;
  std::uint64_t root = 0;  ///< The id of the pattern's outermost operator.
  pattern::detail::match_function match = nullptr;
  std::int64_t axis = 0;  ///< From the end if negative. A vector is one channel, whatever this says.
  bool (*accepts)(const extents&) = nullptr;
  bool is_lookup = false;

  /// Only for weights of whose shape the predicate holds.
  [[nodiscard]] constexpr weight_rule when(bool (*predicate)(const extents&)) const {
    weight_rule narrowed = *this;
    narrowed.accepts = predicate;
    return narrowed;
  }

  /// The reader does nothing but pick whole channels. It then picks codes, and only those are decoded.
  [[nodiscard]] constexpr weight_rule lookup() const {
    weight_rule picking = *this;
    picking.is_lookup = true;
    return picking;
  }
};

namespace detail {

constexpr int weights_in(const pattern::detail::outline& form) {
  int count = form.is_capture() && form.id == weight.form.id ? 1 : 0;
  for (const pattern::detail::outline* child : form.children) count += weights_in(*child);
  return count;
}

}  // namespace detail

/// Wherever the pattern matches, `weight` gets a scale for each index along `axis`.
///
///     constexpr auto my_filters = weights::rule<"my_filters">(op<my_conv>(x, weights::weight, others), 0);
template <fixed_string Name, pattern::term Pattern>
constexpr weight_rule rule(Pattern /*pattern*/, std::int64_t axis) {
  static_assert(Pattern::form.kind == pattern::detail::term_kind::operation,
                "a weight rule starts at an operator: write one outermost");
  static_assert(detail::weights_in(Pattern::form) == 1,
                "a weight rule marks one operand: write weights::weight exactly once in its pattern");
  return {Name.view(), Pattern::form.op_id, &pattern::detail::match_pattern<Pattern>, axis};
}

}  // namespace graft::weights
