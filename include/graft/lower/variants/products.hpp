#pragma once

#include <graft/lower/fusion/detail/node_copy.hpp>
#include <graft/lower/variant.hpp>
#include <graft/ops/fused_products.hpp>
#include <graft/rules/common.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

namespace graft::lower {
namespace detail::product_variants {

using namespace catalogue::detail;

inline constexpr auto weights = value<"weights">;
inline constexpr auto bias = value<"bias">;

inline constexpr auto convolution = y =
    conv(x, weights, optional(bias), attr<"channels_last"> = lit<true>, others);

/// Declines unless the algorithm can do this convolution, which the shape function decides.
inline ir::value* convolve_by(rewriter& builder, std::string_view algorithm, const ir::value& output) {
  const ir::node& old = *output.producer();
  const auto is_ranked = [](const ir::value* v) { return v == nullptr || v->info.shape; };
  if (!old.input(1)->info.fixed_shape() || !std::ranges::all_of(old.inputs(), is_ranked)) return nullptr;
  return node_copy{old, descriptor_of<ops::fused_conv>()}
      .with_attribute("algorithm", algorithm)
      .add_to(builder);
}

template <fixed_string Name, fixed_string Algorithm>
inline constexpr auto conv_variant =
    rule<Name>(convolution, apply<convolve_by>(word<Algorithm>, y)).template when<is_float32>(x);

/// Winograd's algorithm multiplies 4 times less on patches of side 4, and 2.25 times less on those of side 2,
/// but the weights grow by 4 or 1.8. That pays where the transforms are a small part of the work, and each
/// weight, which comes from memory, is used on enough patches.
template <std::int64_t Side>
bool pays_to_transform(const value_info& filters, const value_info& output) {
  constexpr std::int64_t least_channels = 16;
  constexpr std::int64_t least_patches = 32;
  constexpr std::int64_t most_cached_pairs = Side == 4 ? 128 * 128 : 256 * 256;
  const std::optional<extents> shape = filters.fixed_shape();
  if (!shape || output.rank() != 4 || std::min((*shape)[0], (*shape)[1]) < least_channels) return false;
  const std::optional<extents> image = to_extents(std::span{*output.shape}.subspan(1, 2));
  if (!image) return (*shape)[0] * (*shape)[1] <= most_cached_pairs;
  return (*image)[0] / Side * ((*image)[1] / Side) >= least_patches;
}

inline constexpr auto depthwise_conv =
    conv_variant<"depthwise_conv", "depthwise">.example(x = shaped<1, 4, 3, 1>, weights = shaped<1, 1, 2, 2>);

inline constexpr auto pointwise_conv =
    conv_variant<"pointwise_conv", "pointwise">.example(x = shaped<2, 4, 3, 6>, weights = shaped<4, 6, 1, 1>);

inline constexpr auto winograd_4_conv =
    conv_variant<"winograd_4_conv", "winograd_4">.when<pays_to_transform<4>>(weights, y)  //
.approximate()
.example(x = shaped<1, 26, 26, 16>, weights = shaped<16, 16, 3, 3>);

inline constexpr auto winograd_2_conv =
    conv_variant<"winograd_2_conv", "winograd_2">.when<pays_to_transform<2>>(weights, y)  //
.approximate()
.example(x = shaped<1, 14, 14, 16>, weights = shaped<16, 16, 3, 3>);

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

/// alpha·A·B + beta·C as plain operators. Fusion takes the sum back in, as a bias or as a residual.
inline ir::value* spell_out_gemm(rewriter& builder, const ir::value& output) {
  const ir::node& old = *output.producer();
  const auto scaled = [&](ir::value* v, float factor) {
    return factor == 1 ? v : builder.add<ops::mul>({v, builder.constant(tensor::scalar(factor))});
  };
  ir::value* left = old.input(0);
  if (old.attribute<ops::gemm, "transA">()) left = builder.add<ops::transpose>({left});
  ir::value* product = builder.add<ops::fused_matmul>(
      {left, old.input(1)}, attr<"transB"> = old.attribute<ops::gemm, "transB">(),
      attr<"algorithm"> = can_pack(old.input(1)->info) ? "packed" : "batched");
  product = scaled(product, old.attribute<ops::gemm, "alpha">());
  const float beta = old.attribute<ops::gemm, "beta">();
  return old.input(2) == nullptr || beta == 0 ? product
                                              : builder.add<ops::add>({product, scaled(old.input(2), beta)});
}

inline constexpr auto gemm_as_matmul =
    rule<"gemm_as_matmul">(y = gemm(x, weights, optional(bias), others), apply<spell_out_gemm>(y))
        .when<is_float32>(x);

inline constexpr auto all =
    variants(depthwise_conv, pointwise_conv, winograd_4_conv, winograd_2_conv, direct_conv, gemm_conv,
             packed_transposed_matmul, packed_matmul, gemm_as_matmul);

}  // namespace detail::product_variants

/// Other products stay MatMul, so that attention can be recognized, until fusion gives them an algorithm.
template <>
inline constexpr auto variant_set<"products"> = detail::product_variants::all;

}  // namespace graft::lower
