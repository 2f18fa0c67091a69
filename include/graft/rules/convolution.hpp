#pragma once

#include <graft/ops/convolution.hpp>
#include <graft/rules/detail/channels.hpp>
#include <graft/rules/detail/common.hpp>

namespace graft::catalogue {
namespace detail {

inline constexpr auto by_channel = apply<per_channel>(c, y);
inline constexpr auto own_bias = apply<or_zero>(b, w);
inline constexpr auto convolved = y = conv(x, w, optional(b), others);
inline constexpr auto deconvolved = y = conv_transpose(x, w, optional(b), attr<"group"> = groups, others);

inline constexpr auto fold_scale_into_conv =
    rule<"fold_scale_into_conv">(
        convolved * c, conv(x, w * apply<for_conv_weights>(by_channel, w), own_bias * by_channel, others))
        .when<is_ordinary>(c)
        .approximate();

inline constexpr auto fold_shift_into_conv =
    rule<"fold_shift_into_conv">(convolved + c, conv(x, w, own_bias + by_channel, others))
        .when<is_moderate>(b)
        .approximate();

inline constexpr auto fold_scale_into_conv_transpose =
    rule<"fold_scale_into_conv_transpose">(
        deconvolved * c, conv_transpose(x, w * apply<for_transposed_weights>(by_channel, w, groups),
                                        own_bias * by_channel, attr<"group"> = groups, others))
        .when<is_ordinary>(c)
        .approximate();

inline constexpr auto fold_shift_into_conv_transpose =
    rule<"fold_shift_into_conv_transpose">(
        deconvolved + c, conv_transpose(x, w, own_bias + by_channel, attr<"group"> = groups, others))
        .when<is_moderate>(b)
        .approximate();

/// A scale leaves the padding zero. A shift would not, so it has no such rule.
inline constexpr auto fold_input_scale_into_conv =
    rule<"fold_input_scale_into_conv">(conv(x * c, w, rest, others),
                                       conv(x, w * apply<as_scalar>(c), rest, others))
        .when<has_one_element>(c)
        .when<is_ordinary>(c)
        .approximate();

inline constexpr auto convolution_rules =
    rules(fold_scale_into_conv, fold_shift_into_conv, fold_scale_into_conv_transpose,
          fold_shift_into_conv_transpose, fold_input_scale_into_conv);

}  // namespace detail

using detail::convolution_rules;

}  // namespace graft::catalogue
