#pragma once

#include <graft/ops/convolution.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/rules/detail/channels.hpp>
#include <graft/rules/detail/common.hpp>

namespace graft::catalogue {
namespace detail {

// BatchNormalization(y) = (y - mean)·gain + offset, for each channel. It stays if it is in training mode,
// since the patterns do not mention that attribute.

inline constexpr auto gamma = constant<"gamma">;
inline constexpr auto offset = constant<"offset">;
inline constexpr auto running_mean = constant<"mean">;
inline constexpr auto variance = constant<"variance">;
inline constexpr auto own_epsilon = attr_value<"epsilon">;
inline constexpr auto gain = gamma / sqrt(variance + own_epsilon);

constexpr auto normalized(term auto layer) {
  return batch_normalization(layer, gamma, offset, running_mean, variance, attr<"epsilon"> = own_epsilon,
                             attr<"momentum"> = attr_value<"momentum">);
}

constexpr auto normalized_bias(term auto bias) { return (bias - running_mean) * gain + offset; }

inline constexpr auto fold_batch_norm_into_conv =
    rule<"fold_batch_norm_into_conv">(
        normalized(conv(x, w, optional(b), others)),
        conv(x, w * apply<for_conv_weights>(gain, w), normalized_bias(apply<or_zero>(b, w)), others))
        .approximate();

inline constexpr auto fold_batch_norm_into_conv_transpose =
    rule<"fold_batch_norm_into_conv_transpose">(
        normalized(conv_transpose(x, w, optional(b), attr<"group"> = groups, others)),
        conv_transpose(x, w * apply<for_transposed_weights>(gain, w, groups),
                       normalized_bias(apply<or_zero>(b, w)), attr<"group"> = groups, others))
        .approximate();

inline constexpr auto beta = attr_value<"beta">;
inline constexpr auto fold_batch_norm_into_gemm =
    rule<"fold_batch_norm_into_gemm">(
        normalized(gemm(x, w, optional(b), attr<"transB"> = trans_b, attr<"beta"> = beta, others)),
        gemm(x, w * apply<for_gemm_weights>(gain, trans_b), normalized_bias(apply<or_zero>(b, w) * beta),
             attr<"transB"> = trans_b, others))
        .approximate();

inline constexpr auto fold_batch_norm_into_matmul =
    rule<"fold_batch_norm_into_matmul">(normalized(matmul(x, w)),
                                        gemm(x, w * gain, offset - running_mean * gain))
        .when<is_matrix>(x)
        .when<is_matrix>(w)
        .approximate();

inline constexpr auto batch_norm_rules = rules(fold_batch_norm_into_conv, fold_batch_norm_into_conv_transpose,
                                               fold_batch_norm_into_gemm, fold_batch_norm_into_matmul);

}  // namespace detail

using detail::batch_norm_rules;

}  // namespace graft::catalogue
