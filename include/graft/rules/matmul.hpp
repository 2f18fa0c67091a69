#pragma once

#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/rules/detail/channels.hpp>
#include <graft/rules/detail/common.hpp>

#include <optional>

namespace graft::catalogue {
namespace detail {

inline constexpr auto trans_a = attr_value<"trans_a">;

inline bool flipped(bool transposed) { return !transposed; }

constexpr auto swapped(term auto matrix) { return shared(transpose(matrix, attr<"perm"> = list<1, 0>)); }

/// Only for matrices. The driver refuses a bias that would enlarge the result.
inline constexpr auto matmul_and_add_to_gemm = rule<"matmul_and_add_to_gemm">(matmul(x, y) + z, gemm(x, y, z))
                                                   .when<is_matrix>(x)
                                                   .when<is_matrix>(y)
                                                   .when<is_float32>(x)
                                                   .approximate();

inline constexpr auto add_to_gemm_bias =
    rule<"add_to_gemm_bias">(gemm(x, y, attr<"beta"> = attr_value<"unused">, others) + z,
                             gemm(x, y, z, others))
        .when<is_floating>(x)
        .approximate();

inline constexpr auto fold_shift_into_gemm =
    rule<"fold_shift_into_gemm">(gemm(x, y, b, attr<"beta"> = lit<1>, others) + c, gemm(x, y, b + c, others))
        .when<is_floating>(x)
        .when<is_moderate>(b)
        .approximate();

inline constexpr auto fold_transpose_into_gemm_a =
    rule<"fold_transpose_into_gemm_a">(gemm(swapped(x), rest, attr<"transA"> = trans_a, others),
                                       gemm(x, rest, attr<"transA"> = apply<flipped>(trans_a), others));

inline constexpr auto fold_transpose_into_gemm_b =
    rule<"fold_transpose_into_gemm_b">(gemm(x, swapped(y), rest, attr<"transB"> = trans_b, others),
                                       gemm(x, y, rest, attr<"transB"> = apply<flipped>(trans_b), others));

inline constexpr auto fold_transpose_into_matmul =
    rule<"fold_transpose_into_matmul">(matmul(x, swapped(y)), gemm(x, y, attr<"transB"> = lit<true>))
        .when<is_matrix>(x)
        .when<is_float32>(x)
        .approximate();

/// A scale of a product's columns, as a factor for its right-hand matrix.
inline std::optional<tensor> per_column(const tensor& scale, const tensor& weights) {
  const bool fits =
      weights.rank() >= 2 && (scale.size() == 1 || (scale.shape().back() == weights.shape().back() &&
                                                    to_int(scale.size()) == scale.shape().back()));
  return fits ? std::optional{scale.reshaped({to_int(scale.size())})} : std::nullopt;
}

inline constexpr auto fold_scale_into_matmul =
    rule<"fold_scale_into_matmul">(matmul(x, w) * c, matmul(x, w * apply<per_column>(c, w)))
        .when<is_ordinary>(c)
        .approximate();

inline constexpr auto fold_scale_into_linear =
    rule<"fold_scale_into_linear">((matmul(x, w) + b) * c, matmul(x, w * apply<per_column>(c, w)) + b * c)
        .when<is_ordinary>(c)
        .approximate();

inline constexpr auto fold_scale_into_gemm =
    rule<"fold_scale_into_gemm">(
        (y = gemm(x, w, optional(b), attr<"transB"> = trans_b, others)) * c,
        gemm(x, w * apply<for_gemm_weights>(apply<per_channel>(c, y), trans_b),
             apply<or_zero>(b, w) * apply<per_channel>(c, y), attr<"transB"> = trans_b, others))
        .when<is_floating>(x)
        .when<is_ordinary>(c)
        .approximate();

inline constexpr auto matmul_rules =
    rules(matmul_and_add_to_gemm, add_to_gemm_bias, fold_shift_into_gemm, fold_transpose_into_gemm_a,
          fold_transpose_into_gemm_b, fold_transpose_into_matmul, fold_scale_into_matmul,
          fold_scale_into_linear, fold_scale_into_gemm);

}  // namespace detail

using detail::matmul_rules;

}  // namespace graft::catalogue
