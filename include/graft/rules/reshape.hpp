#pragma once

#include <graft/ops/indexing.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/rules/detail/common.hpp>

#include <algorithm>
#include <optional>
#include <span>

namespace graft::catalogue {
namespace detail {

/// Any operator that gives the elements of `v` another shape. The names keep its captures apart from
/// another's.
template <fixed_string Operand, fixed_string Setting>
constexpr auto reshaping(term auto v) {
  return either(reshape(v, value<Operand>, attr<"allowzero"> = attr_value<Setting>),
                flatten(v, attr<"axis"> = attr_value<Setting>), squeeze(v, optional(value<Operand>)),
                unsqueeze(v, value<Operand>));
}

inline bool leaves_size_open(const ir::value& reshaped, std::size_t position) {
  const ir::node& maker = *reshaped.producer();
  const std::optional<std::vector<dim>> target =
      maker.is<ops::reshape>() ? maker.input(1)->info.followed() : std::nullopt;
  return target && same((*target)[position], -1);
}

/// A constant target with which Reshape makes `to` out of `from`: 0 copies a size and -1 stands for the rest.
/// Together they fail on an empty tensor, so they meet only where the model already has that -1.
inline std::optional<ints> target_between(const value_info& from, const ir::value& to) {
  if (!to.info.shape) return std::nullopt;
  const symbolic_shape& wanted = *to.info.shape;
  ints target;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (same(wanted[i], 0)) return std::nullopt;
    const bool copies = from.shape && i < from.shape->size() && same((*from.shape)[i], wanted[i]);
    target.push_back(wanted[i].is_number() ? wanted[i].number() : copies ? 0 : -1);
  }
  const auto open = std::find(target.begin(), target.end(), -1);
  if (open == target.end()) return target;
  if (std::count(target.begin(), target.end(), -1) > 1) return std::nullopt;
  const bool safe = std::count(target.begin(), target.end(), 0) == 0 ||
                    leaves_size_open(to, to_size(open - target.begin()));
  return safe ? std::optional{target} : std::nullopt;
}

inline bool is_computed(const ir::value& v) { return !v.constant(); }

/// Frees a Reshape from the shape arithmetic that exporters put before it.
inline constexpr auto fix_reshape_target =
    rule<"fix_reshape_target">(result = reshape(x, y, others), reshape(x, apply<target_between>(x, result)))
        .when<is_computed>(y)
        .example(x = shaped<-1, 6>,
                 y = concat(gather(shape_of(x), list<0>), list<2, 3>, attr<"axis"> = lit<0>))
        .example(x = shaped<2, -1, 3>,
                 y = concat(list<3, 2>, gather(shape_of(x), list<1>), attr<"axis"> = lit<0>));

inline constexpr auto two_reshapes = result =
    reshaping<"outer", "outer_setting">(shared(reshaping<"inner", "inner_setting">(x)));

inline constexpr auto cancel_reshapes = rule<"cancel_reshapes">(two_reshapes, x).when<same_shape>(result, x);

/// A 0 in the second target refers to the shape in between, so the target is worked out afresh.
inline constexpr auto merge_reshapes =
    rule<"merge_reshapes">(two_reshapes, reshape(x, apply<target_between>(x, result)));

/// With `allowzero`, a target means the same whatever the input's shape.
inline constexpr auto merge_into_literal_reshape = rule<"merge_into_literal_reshape">(
    reshape(shared(reshaping<"inner", "inner_setting">(x)), y, attr<"allowzero"> = lit<true>),
    reshape(x, y, attr<"allowzero"> = lit<true>));

inline std::optional<ints> axes_of_both(const value_info& v, const ints& first, const ints& second) {
  if (!v.shape) return std::nullopt;
  std::vector<char> inserted(v.shape->size() + first.size(), 0);
  for (const std::int64_t position : first) inserted[normalize_axis(position, inserted.size())] = 1;
  std::vector<char> outer(inserted.size() + second.size(), 0);
  for (const std::int64_t position : second) outer[normalize_axis(position, outer.size())] = 1;
  ints all;
  for (std::size_t i = 0, inner = 0; i < outer.size(); ++i) {
    if (outer[i] != 0 || inserted[inner++] != 0) all.push_back(to_int(i));
  }
  return all;
}

inline constexpr auto merge_unsqueezes = rule<"merge_unsqueezes">(unsqueeze(shared(unsqueeze(x, a)), b),
                                                                  unsqueeze(x, apply<axes_of_both>(x, a, b)));

/// A constant that varies along one axis of `after`, shaped to vary along the same elements of `before`.
inline std::optional<tensor> as_before_reshape(const tensor& t, const value_info& before,
                                               const value_info& after) {
  if (!before.shape || !after.shape || t.rank() > after.shape->size()) return std::nullopt;
  if (t.size() == 1) return as_scalar(t);
  const auto varying = std::find(t.shape().begin(), t.shape().end(), to_int(t.size()));
  if (t.size() == 0 || varying == t.shape().end()) return std::nullopt;
  const std::size_t trailing = to_size(t.shape().end() - varying) - 1;
  if (!same((*after.shape)[after.shape->size() - 1 - trailing], *varying)) return std::nullopt;
  const dim stride = product(std::span{*after.shape}.last(trailing));
  for (std::size_t behind = 0; behind < before.shape->size(); ++behind) {
    if (!same((*before.shape)[before.shape->size() - 1 - behind], *varying) ||
        !same(product(std::span{*before.shape}.last(behind)), stride))
      continue;
    extents shape(behind + 1, 1);
    shape[0] = *varying;
    return t.reshaped(shape);
  }
  return std::nullopt;
}

// A scale or a shift moves toward the weights that can absorb it.

inline constexpr auto moved_constant = apply<as_before_reshape>(c, x, z);

inline constexpr auto scale_before_reshape =
    rule<"scale_before_reshape">((z = reshape(x, y, others)) * c, reshape(x * moved_constant, y, others));

inline constexpr auto shift_before_reshape =
    rule<"shift_before_reshape">((z = reshape(x, y, others)) + c, reshape(x + moved_constant, y, others));

inline constexpr auto scale_before_squeeze =
    rule<"scale_before_squeeze">((z = squeeze(x, rest)) * c, squeeze(x * moved_constant, rest));

inline constexpr auto reshape_rules =
    rules(fix_reshape_target, cancel_reshapes, merge_reshapes, merge_into_literal_reshape, merge_unsqueezes,
          scale_before_reshape, shift_before_reshape, scale_before_squeeze);

}  // namespace detail

using detail::reshape_rules;

}  // namespace graft::catalogue
