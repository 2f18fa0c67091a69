#pragma once

#include <graft/lower/fusion.hpp>
#include <graft/lower/fusion/detail/node_copy.hpp>
#include <graft/ops/fused_products.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/rules/common.hpp>

#include <limits>
#include <string_view>
#include <utility>

// Convolutions and matrix products are anchors, float or quantized. Each takes in what follows it, in the
// order of its epilogue: a bias, a residual, an activation, and QuantizeLinear.
namespace graft::lower {
namespace detail::product_fusions {

using namespace catalogue::detail;
using ops::detail::fused_input;

/// Whether the last two axes swap, and no others move.
inline bool swaps_last_axes(const ints& order) {
  ints swapped = ops::detail::first_integers(order.size());
  if (order.size() >= 2) std::swap(swapped[order.size() - 2], swapped.back());
  return order.size() >= 2 && order == swapped;
}

inline bool has_matrices(const value_info& v) { return is_float32(v) && v.rank() >= 2U; }

inline constexpr auto perm = attr_value<"perm">;

inline constexpr auto batched_transposed_matmul =
    rule<"batched_transposed_matmul">(matmul(x, shared(transpose(y, attr<"perm"> = perm))),
                                      op<ops::fused_matmul>(x, y, attr<"transB"> = lit<true>))
        .when<has_matrices>(y)
        .when<swaps_last_axes>(perm)
        .example(x = shaped<2, 3, 4>, y = shaped<2, 5, 4>, perm = list<0, 2, 1>);

inline constexpr auto batched_matmul =
    rule<"batched_matmul">(matmul(x, y), op<ops::fused_matmul>(x, y)).when<has_matrices>(y);

template <class Op, fixed_string Attributes>
inline constexpr auto unactivated =
    op<Op>(rest, attr<"activation"> = word<"none">, other_attributes<Attributes>);

inline constexpr auto anchor = y =
    either(unactivated<ops::fused_conv, "p">, unactivated<ops::fused_matmul, "q">,
           unactivated<ops::quantized_conv, "r">, unactivated<ops::quantized_matmul, "s">);

/// For examples, since chance does not come upon so many operands that fit.
inline constexpr auto code_product =
    op<ops::quantized_matmul>(typed<element_type::uint8, 3, 4>, typed<element_type::int8, 4, 2>, shaped<2>,
                              shaped<3, 2>, lit<0.125>, typed<element_type::uint8>, lit<0.25>);

inline bool lacks(const ir::value& output, std::size_t input) {
  return output.producer()->input(input) == nullptr;
}

inline ir::value* with_bias(rewriter& builder, const ir::value& output, ir::value& addend) {
  const auto& shape = addend.info.shape;
  if (!lacks(output, fused_input::bias) || !lacks(output, fused_input::residual) || !shape ||
      shape->empty() || !output.info.shape || !same(shape->back(), output.info.shape->back()) ||
      !same(product(*shape), shape->back()))
    return nullptr;
  ir::value* list = &addend;
  if (shape->size() > 1) list = builder.add<ops::reshape>({list, builder.constant(tensor::list(ints{-1}))});
  return node_copy{*output.producer()}.with_input(fused_input::bias, list).add_to(builder);
}

inline ir::value* with_residual(rewriter& builder, const ir::value& output, ir::value& addend) {
  if (!lacks(output, fused_input::residual) || &addend == &output) return nullptr;
  return node_copy{*output.producer()}.with_input(fused_input::residual, &addend).add_to(builder);
}

inline constexpr auto fuse_bias =
    rule<"fuse_bias">(anchor + z, apply<with_bias>(y, z))
        .when<is_float32>(y)
        .example(op<ops::fused_matmul>(shaped<2, 3>, shaped<3, 4>) + shaped<1, 4>);

inline constexpr auto fuse_residual =
    rule<"fuse_residual">(anchor + z, apply<with_residual>(y, z))
        .when<is_float32>(y)
        .when<same_shape>(y, z)
        .example(op<ops::fused_conv>(shaped<1, 4, 3>, shaped<2, 3, 2>) + shaped<1, 3, 2>);

inline ir::value* activated(rewriter& builder, const ir::value& output, std::string_view name, float alpha,
                            float beta) {
  if (!is_float32(output.info)) return nullptr;
  return node_copy{*output.producer()}
      .with_attribute("activation", name)
      .with_attribute("alpha", alpha)
      .with_attribute("beta", beta)
      .add_to(builder);
}

template <fixed_string Name>
constexpr auto with_activation(term auto... parameters) {
  if constexpr (sizeof...(parameters) < 2) {
    return with_activation<Name>(parameters..., lit<0>);
  } else {
    return apply<activated>(y, word<Name>, parameters...);
  }
}

inline float lower_limit(const tensor& given) {
  return given ? given.item<float>() : std::numeric_limits<float>::lowest();
}
inline float upper_limit(const tensor& given) {
  return given ? given.item<float>() : std::numeric_limits<float>::max();
}

inline constexpr auto slope = attr_value<"slope">;

inline constexpr auto activations = rules(
    rule<"fuse_relu">(relu(anchor), with_activation<"relu">()).example(relu(code_product)),
    rule<"fuse_clip">(clip(anchor, optional(a), optional(b)),
                      with_activation<"clip">(apply<lower_limit>(a), apply<upper_limit>(b))),
    rule<"fuse_gelu">(gelu(anchor), with_activation<"gelu">()),
    rule<"fuse_tanh_gelu">(gelu(anchor, attr<"approximate"> = word<"tanh">), with_activation<"gelu_tanh">()),
    rule<"fuse_silu">(anchor* sigmoid(y), with_activation<"silu">()),
    rule<"fuse_hard_swish">(hard_swish(anchor), with_activation<"hard_swish">()),
    rule<"fuse_leaky_relu">(leaky_relu(anchor, attr<"alpha"> = slope), with_activation<"leaky_relu">(slope)));

inline constexpr auto quantized_anchor = y = either(op<ops::quantized_conv>(rest, other_attributes<"p">),
                                                    op<ops::quantized_matmul>(rest, other_attributes<"q">));

inline bool is_one_positive_scale(const tensor& scale) {
  return scale.type() == element_type::float32 && scale.size() == 1 &&
         every(scale, [](double e) { return e >= 1e-30 && e <= 1e30; });
}

inline ir::value* with_codes_out(rewriter& builder, const ir::value& output, ir::value* scale,
                                 ir::value* zero) {
  return node_copy{*output.producer()}
      .with_input(fused_input::output_scale, scale)
      .with_input(fused_input::output_zero, zero)
      .add_to(builder);
}

inline constexpr auto fuse_requantization =
    rule<"fuse_requantization">(quantize_linear(quantized_anchor, c, optional(z), attr<"axis"> = axis),
                                apply<with_codes_out>(y, c, z))
        .when<is_one_positive_scale>(c)
        .example(quantize_linear(code_product, lit<4>, typed<element_type::int8>));

/// A residual that is dequantized is read as codes instead.
inline ir::value* with_residual_codes(rewriter& builder, const ir::value& output) {
  const ir::value* residual = output.producer()->input(fused_input::residual);
  const ir::node* source = residual != nullptr ? residual->producer() : nullptr;
  if (source == nullptr || !source->is<ops::dequantize_linear>() || !source->input(1)->info.shape ||
      !same(product(*source->input(1)->info.shape), 1))
    return nullptr;
  return node_copy{*output.producer()}
      .with_input(fused_input::residual, source->input(0))
      .with_input(fused_input::residual_scale, source->input(1))
      .with_input(fused_input::residual_zero, source->input(2))
      .add_to(builder);
}

inline constexpr auto fuse_residual_codes =
    rule<"fuse_residual_codes">(quantized_anchor, apply<with_residual_codes>(y))
        .example(op<ops::quantized_matmul>(typed<element_type::uint8, 3, 4>, typed<element_type::int8, 4, 2>,
                                           shaped<2>,
                                           dequantize_linear(typed<element_type::uint8, 3, 2>, lit<0.5>),
                                           lit<0.125>, typed<element_type::uint8>, lit<0.25>));

inline constexpr auto all = rules(batched_transposed_matmul, batched_matmul, fuse_bias, fuse_residual,
                                  activations, fuse_requantization, fuse_residual_codes);

}  // namespace detail::product_fusions

template <>
inline constexpr auto fusion_set<"products"> = detail::product_fusions::all;

}  // namespace graft::lower
