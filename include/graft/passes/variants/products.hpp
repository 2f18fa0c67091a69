#pragma once

#include <graft/ops/internal/fused_products.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/rules/detail/common.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

namespace graft::passes {
namespace detail::product_variants {

using namespace catalogue::detail;

inline constexpr auto weights = value<"weights">;
inline constexpr auto bias = value<"bias">;

inline bool has_known_shapes(const value_info& image, const value_info& filters, const ir::value * shift) {
  return image.shape && filters.fixed_shape() && (shift == nullptr || shift->info.shape);
}

/// The shape function decides whether the algorithm can do this convolution.
template <fixed_string Name, fixed_string Algorithm>
inline constexpr auto conv_variant =
    rule<Name>(y = conv(x32, weights, optional(bias), attr<"channels_last"> = lit<true>),
               amend<ops::fused_conv>(y, attr<"algorithm"> = word<Algorithm>))
        .template when<has_known_shapes>(x, weights, bias);

/// Winograd's algorithm multiplies 4 times less on patches of side 4, and 2.25 times less on those of side 2,
/// but the weights grow by 4 or 1.8. That pays where the transforms are a small part of the work, and each
/// weight, which comes from memory, is used on enough patches.
template <std::int64_t Side>
bool pays_to_transform(const value_info& filters, const value_info& output) {
  constexpr std::int64_t least_channels = 16;
  constexpr std::int64_t few_pairs = 128 * 128;
  constexpr std::int64_t most_cached_pairs = Side == 4 ? 128 * 128 : 256 * 256;
  const std::optional<extents> shape = filters.fixed_shape();
  if (!shape || output.rank() != 4 || std::min((*shape)[0], (*shape)[1]) < least_channels) return false;
  const std::optional<extents> image = to_extents(std::span{*output.shape}.subspan(1, 2));
  if (!image) return (*shape)[0] * (*shape)[1] <= most_cached_pairs;
  const std::int64_t least_patches = (*shape)[0] * (*shape)[1] <= few_pairs ? 16 : 32;
  return (*image)[0] / Side * ((*image)[1] / Side) >= least_patches;
}

inline constexpr auto depthwise_conv = conv_variant<"depthwise_conv", "depthwise">;
inline constexpr auto pointwise_conv = conv_variant<"pointwise_conv", "pointwise">;

inline constexpr auto winograd_4_conv =
    conv_variant<"winograd_4_conv", "winograd_4">.when<pays_to_transform<4>>(weights, y)  //
.approximate()
.example(x = shaped<1, 26, 26, 16>, weights = shaped<16, 16, 3, 3>);

inline constexpr auto winograd_2_conv =
    conv_variant<"winograd_2_conv", "winograd_2">.when<pays_to_transform<2>>(weights, y)  //
.approximate()
.example(x = shaped<1, 14, 14, 16>, weights = shaped<16, 16, 3, 3>);

inline bool is_worth_a_transform(const value_info& filters) {
  constexpr std::int64_t least_channels = 16;
  const std::optional<extents> shape = filters.fixed_shape();
  return shape && shape->size() == 3 && std::min((*shape)[0], (*shape)[1]) >= least_channels &&
         (*shape)[2] >= 3;
}

/// The kernel chooses among Winograd's, Fourier's and the plain algorithm once it knows the length.
inline constexpr auto sequence_conv =
    conv_variant<"sequence_conv", "sequence">.when<is_worth_a_transform>(weights)  //
.approximate()
.example(x = shaped<1, 40, 16>, weights = shaped<16, 16, 5>);

/// Without padding, the windows are read straight from the image.
inline constexpr auto direct_conv = conv_variant<"direct_conv", "direct">;

inline constexpr auto gemm_conv = conv_variant<"gemm_conv", "gemm">;

inline bool can_pack(const value_info& matrix) {
  const std::optional<extents> shape = matrix.fixed_shape();
  return is_float32(matrix) && shape && shape->size() == 2 && element_count(*shape) > 0;
}

inline constexpr auto packed_transposed_matmul =
    rule<"packed_transposed_matmul">(
        matmul(x, shared(transpose(weights, attr<"perm"> = list<1, 0>))),
        op<ops::fused_matmul>(x, weights, attr<"transB"> = lit<true>, attr<"algorithm"> = word<"packed">))
        .when<can_pack>(weights);

inline constexpr auto packed_matmul =
    rule<"packed_matmul">(matmul(x, weights),
                          op<ops::fused_matmul>(x, weights, attr<"algorithm"> = word<"packed">))
        .when<can_pack>(weights);

inline std::string algorithm_for(const value_info& matrix) { return can_pack(matrix) ? "packed" : "batched"; }
inline bool is_not_one(float factor) { return factor != 1; }
inline bool scales(float factor) { return factor != 0 && factor != 1; }

inline constexpr auto alpha = attr_value<"alpha">;
inline constexpr auto beta = attr_value<"beta">;
inline constexpr auto trans_b = attr<"transB"> = attr_value<"trans_b">;

/// alpha·A·B + beta·C comes apart into plain operators. Fusion takes the sum back in, as a bias or a
/// residual.
inline constexpr auto gemms = variants(
    rule<"gemm_without_addend">(gemm(x32, y, optional(z), attr<"beta"> = lit<0>, others), gemm(x, y, others)),
    rule<"gemm_with_scaled_addend">(gemm(x32, y, z, attr<"beta"> = beta, others),
                                    gemm(x, y, others) + z * beta)
        .when<scales>(beta),
    rule<"gemm_with_addend">(gemm(x32, y, z, attr<"beta"> = lit<1>, others), gemm(x, y, others) + z),
    rule<"gemm_with_scale">(gemm(x32, y, attr<"alpha"> = alpha, others), gemm(x, y, others) * alpha)
        .when<is_not_one>(alpha),
    rule<"gemm_of_transpose">(gemm(x32, y, attr<"transA"> = lit<true>, others),
                              gemm(transpose(x), y, others)),
    rule<"gemm_as_matmul">(
        gemm(x32, y, trans_b, attr<"beta"> = beta),
        op<ops::fused_matmul>(x, y, trans_b, attr<"algorithm"> = apply<algorithm_for>(y))));

inline constexpr auto all =
    variants(depthwise_conv, pointwise_conv, winograd_4_conv, winograd_2_conv, sequence_conv, direct_conv,
             gemm_conv, packed_transposed_matmul, packed_matmul, gemms);

}  // namespace detail::product_variants

/// Other products stay MatMul, so that attention can be recognized, until fusion gives them an algorithm.
template <>
inline constexpr auto detail::variant_set<"products"> = detail::product_variants::all;

}  // namespace graft::passes
