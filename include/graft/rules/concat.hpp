#pragma once

#include <graft/ops/movement.hpp>
#include <graft/rules/detail/common.hpp>

#include <span>

namespace graft::catalogue {
namespace detail {

inline constexpr auto before = values<"before">;
inline constexpr auto after = values<"after">;
inline constexpr auto inner_axis = attr_value<"inner_axis">;

inline bool same_axis(const value_info& v, std::int64_t one, std::int64_t other) {
  return one == other ||
         (v.shape && normalize_axis(one, v.shape->size()) == normalize_axis(other, v.shape->size()));
}

/// Keeps a long chain of Concats from being copied over and over as it merges.
inline bool is_short(std::span<ir::value * const> operands) { return operands.size() <= 64; }

inline constexpr auto merge_concats =
    rule<"merge_concats">(
        result = concat(before, concat(rest, attr<"axis"> = inner_axis), after, attr<"axis"> = axis),
        concat(before, rest, after, attr<"axis"> = axis))
        .when<same_axis>(result, inner_axis, axis)
        .when<is_short>(rest);

inline bool is_empty_along(const value_info& v, std::int64_t along) {
  return v.shape && same((*v.shape)[normalize_axis(along, v.shape->size())], 0);
}

inline constexpr auto drop_empty_operand =
    rule<"drop_empty_operand">(concat(before, x, after, attr<"axis"> = axis),
                               concat(before, after, attr<"axis"> = axis))
        .when<is_empty_along>(x, axis);

/// Whether `first` and `following` are the outputs of one Split along this axis, all and in order.
inline bool are_all_parts(const ir::value& first, std::span<ir::value * const> following,
                          std::int64_t along) {
  const ir::node& maker = *first.producer();
  bool whole = maker.output_count() == following.size() + 1 &&
               same_axis(first.info, maker.attribute<ops::split, "axis">(), along);
  for (std::size_t i = 0; whole && i < following.size(); ++i) whole = following[i] == &maker.output(i + 1);
  return whole;
}

inline constexpr auto halves = split(x, list<1, 2>);
inline constexpr auto cancel_split =
    rule<"cancel_split">(concat(shared(y = split(x, rest, others)), after, attr<"axis"> = axis), x)
        .when<are_all_parts>(y, after, axis)
        .example(concat(halves, output<1>(halves), attr<"axis"> = lit<0>), x = shaped<3, 2>);

inline constexpr auto concat_rules = rules(merge_concats, drop_empty_operand, cancel_split);

}  // namespace detail

using detail::concat_rules;

}  // namespace graft::catalogue
