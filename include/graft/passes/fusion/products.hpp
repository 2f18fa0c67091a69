#pragma once

#include <graft/ops/internal/fused_products.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/rules/detail/common.hpp>

#include <limits>
#include <utility>

// Convolutions and matrix products are anchors, float or quantized. Each takes in what follows it, in the
// order of its epilogue: a bias, a residual, an activation, and QuantizeLinear.
namespace graft::passes {
namespace detail::product_fusions {

using namespace catalogue::detail;

/// Whether the last two axes swap, and no others move.
inline bool swaps_last_axes(const ints& order) {
  ints swapped = ops::detail::first_integers(order.size());
  if (order.size() >= 2) std::swap(swapped[order.size() - 2], swapped.back());
  return order.size() >= 2 && order == swapped;
}

inline constexpr auto matrices = y32.shaped<any_axes, any, any>();
inline constexpr auto perm = attr_value<"perm">;

inline constexpr auto batched_transposed_matmul =
    rule<"batched_transposed_matmul">(matmul(x, shared(transpose(matrices, attr<"perm"> = perm))),
                                      op<ops::fused_matmul>(x, y, attr<"transB"> = lit<true>))
        .when<swaps_last_axes>(perm);

inline constexpr auto batched_matmul =
    rule<"batched_matmul">(matmul(x, matrices), op<ops::fused_matmul>(x, y));

inline constexpr auto anchor =
    one_of<"anchor", ops::fused_conv, ops::fused_matmul, ops::quantized_conv, ops::quantized_matmul>;
inline constexpr auto unactivated = attr<"activation"> = word<"none">;
inline constexpr auto no_residual = input<"residual"> = none;

inline bool is_one_row(const value_info& v) { return same(product(*v.shape), v.shape->back()); }

inline ir::value * as_list(rewriter& builder, ir::value * row) {
  return row->info.rank() == 1 ? row
                               : builder.add<ops::reshape>({row, builder.constant(tensor::list(ints{-1}))});
}

inline constexpr auto fuse_bias =
    rule<"fuse_bias">((y32.shaped<any_axes, "n">() = anchor(input<"bias"> = none, no_residual, unactivated)) +
                          z.shaped<any_axes, "n">(),
                      amend(anchor, input<"bias"> = apply<as_list>(z)))
        .when<is_one_row>(z);

inline constexpr auto fuse_residual =
    rule<"fuse_residual">((y32 = anchor(no_residual, unactivated)) + z, amend(anchor, input<"residual"> = z))
        .when<same_shape>(y, z)
        .when<are_apart>(y, z);

inline constexpr auto sums = y32 = anchor(rest, unactivated);

template <fixed_string Name>
constexpr auto activated(auto... parameters) {
  return amend(anchor, attr<"activation"> = word<Name>, parameters...);
}

inline float lower_limit(const tensor& given) {
  return given ? given.item<float>() : std::numeric_limits<float>::lowest();
}
inline float upper_limit(const tensor& given) {
  return given ? given.item<float>() : std::numeric_limits<float>::max();
}

inline constexpr auto slope = attr<"alpha"> = attr_value<"slope">;

inline constexpr auto activations =
    rules(rule<"fuse_relu">(relu(sums), activated<"relu">()),
          rule<"fuse_clip">(
              clip(sums, optional(a), optional(b)),
              activated<"clip">(attr<"alpha"> = apply<lower_limit>(a), attr<"beta"> = apply<upper_limit>(b))),
          rule<"fuse_gelu">(gelu(sums), activated<"gelu">()),
          rule<"fuse_tanh_gelu">(gelu(sums, attr<"approximate"> = word<"tanh">), activated<"gelu_tanh">()),
          rule<"fuse_silu">(sums * sigmoid(y), activated<"silu">()),
          rule<"fuse_hard_swish">(hard_swish(sums), activated<"hard_swish">()),
          rule<"fuse_leaky_relu">(leaky_relu(sums, slope), activated<"leaky_relu">(slope)));

inline constexpr auto integer_anchor = one_of<"anchor", ops::quantized_conv, ops::quantized_matmul>;

inline bool is_one_positive_scale(const tensor& scale) {
  return scale.type() == element_type::float32 && scale.size() == 1 &&
         every(scale, [](double e) { return e >= 1e-30 && e <= 1e30; });
}

inline constexpr auto fuse_requantization =
    rule<"fuse_requantization">(quantize_linear(integer_anchor, c, optional(z), attr<"axis"> = axis),
                                amend(integer_anchor, input<"y_scale"> = c, input<"y_zero_point"> = z))
        .when<is_one_positive_scale>(c);

/// A residual that is dequantized is read as codes instead.
inline constexpr auto fuse_residual_codes =
    rule<"fuse_residual_codes">(
        integer_anchor(input<"residual"> = shared(dequantize_linear(x, y, optional(z), others))),
        amend(integer_anchor, input<"residual"> = x, input<"residual_scale"> = y,
              input<"residual_zero_point"> = z))
        .when<is_single>(y);

inline constexpr auto all = rules(batched_transposed_matmul, batched_matmul, fuse_bias, fuse_residual,
                                  activations, fuse_requantization, fuse_residual_codes);

}  // namespace detail::product_fusions

template <>
inline constexpr auto detail::fusion_set<"products"> = detail::product_fusions::all;

}  // namespace graft::passes
