#pragma once

#include <graft/ops/activation.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/ops/random.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/rules/detail/common.hpp>

namespace graft::catalogue {
namespace detail {

// The driver refuses a replacement of another shape or type, so `x * 1` stays wherever the 1 broadcasts x.

inline constexpr auto remove_identity = rule<"remove_identity">(identity(x), x);

/// The driver also refuses it if the mask is used.
inline constexpr auto remove_dropout =
    rule<"remove_dropout">(op<ops::dropout>(x, optional(value<"ratio">), optional(lit<false>), others), x);

inline constexpr auto remove_zero_shift = rule<"remove_zero_shift">(either(x + lit<0>, x - lit<0>), x);

inline constexpr auto remove_unit_scale =
    rule<"remove_unit_scale">(either(x * lit<1>, x / lit<1>, pow(x, lit<1>)), x);

inline constexpr auto remove_neutral_logic =
    rule<"remove_neutral_logic">(either(logical_and(x, lit<true>), logical_or(x, lit<false>),
                                        where(lit<true>, x, y), where(lit<false>, y, x)),
                                 x);

inline constexpr auto remove_double_negation =
    rule<"remove_double_negation">(either(-shared(-x), logical_not(shared(logical_not(x)))), x);

inline constexpr auto remove_second_relu = rule<"remove_second_relu">(relu(shared(y = relu(x))), y);

inline constexpr auto remove_lone_operand =
    rule<"remove_lone_operand">(either(concat(x, others), sum(x), mean(x), min(x), max(x)), x);

inline constexpr auto remove_idle_reshape =
    rule<"remove_idle_reshape">(
        result = either(reshape(x, y, other_attributes<"how">), flatten(x, other_attributes<"where">),
                        squeeze(x, rest), expand(x, y), tile(x, y)),
        x)
        .when<same_shape>(result, x);

inline constexpr auto remove_whole_split =
    rule<"remove_whole_split">(result = split(x, rest, others), x).when<same_shape>(result, x);

/// A backward slice keeps the shape too, so the steps have to be 1.
inline constexpr auto remove_whole_slice =
    rule<"remove_whole_slice">(result = slice(x, y, z, optional(value<"which">), optional(lit<1>)), x)
        .when<same_shape>(result, x)
        .example(slice(x, list<0>, list<9>), x = shaped<2, 3>);

inline constexpr auto remove_empty_pad = rule<"remove_empty_pad">(pad(x, lit<0>, rest, others), x);

inline bool is_unit_window(const ints& kernel) { return kernel == ints(kernel.size(), 1); }

inline constexpr auto window = attr_value<"window">;
inline constexpr auto remove_unit_pool =
    rule<"remove_unit_pool">(
        either(max_pool(x, attr<"kernel_shape"> = window), average_pool(x, attr<"kernel_shape"> = window)), x)
        .when<is_unit_window>(window);

inline constexpr auto no_op_rules =
    rules(remove_identity, remove_dropout, remove_zero_shift, remove_unit_scale, remove_neutral_logic,
          remove_double_negation, remove_second_relu, remove_lone_operand, remove_idle_reshape,
          remove_whole_split, remove_whole_slice, remove_empty_pad, remove_unit_pool);

}  // namespace detail

using detail::no_op_rules;

}  // namespace graft::catalogue
