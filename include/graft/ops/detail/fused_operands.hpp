#pragma once

#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

// What the fused convolutions and products share. Their reference kernels run the operators that were fused,
// one after another.
namespace graft::ops::detail {

/// The places of their inputs. The float operators have only the first four.
struct fused_input {
  enum : std::uint8_t {
    data,
    weights,
    bias,
    residual,
    data_scale,
    data_zero,
    weight_scale,
    weight_zero,
    residual_scale,
    residual_zero,
    output_scale,
    output_zero
  };
};

enum class fused_activation : std::uint8_t {
  none,
  relu,
  clip,
  gelu,
  gelu_tanh,
  silu,
  hard_swish,
  leaky_relu
};
enum class conv_algorithm : std::uint8_t {
  gemm,
  direct,
  pointwise,
  depthwise,
  winograd_2,
  winograd_4,
  sequence
};
enum class matmul_algorithm : std::uint8_t { batched, packed };

/// `alpha` and `beta` are Clip's limits, or the first is LeakyRelu's slope. They take the first three slots.
template <class Signature>
constexpr auto with_activation(Signature signature) {
  return signature.attributes(attribute<std::string>("activation", "none")
                                  .among("none|relu|clip|gelu|gelu_tanh|silu|hard_swish|leaky_relu"),
                              attribute<float>("alpha", 0), attribute<float>("beta", 0));
}

template <class Signature>
constexpr auto with_fused_conv_attributes(Signature signature) {
  return with_convolution_attributes(with_activation(signature))
      .attributes(attribute<std::string>("algorithm", "gemm")
                      .among("gemm|direct|pointwise|depthwise|winograd_2|winograd_4|sequence"));
}

template <class Signature>
constexpr auto with_fused_matmul_attributes(Signature signature) {
  return with_activation(signature)
      .traits(trait::row_wise)
      .attributes(attribute<bool>("transB", false),
                  attribute<std::string>("algorithm", "batched").among("batched|packed"));
}

fused_activation activation_of(const auto& op) {
  return op.template word<fused_activation>(attr<"activation">);
}
conv_algorithm conv_algorithm_of(const auto& op) {
  return op.template word<conv_algorithm>(attr<"algorithm">);
}
matmul_algorithm matmul_algorithm_of(const auto& op) {
  return op.template word<matmul_algorithm>(attr<"algorithm">);
}

/// Whether an algorithm can convolve a sequence or an image with weights of this shape.
[[gnu::noinline]] inline bool can_convolve(conv_algorithm algorithm, const extents& weights,
                                           std::int64_t groups, const sliding_window& window) {
  constexpr std::int64_t widest_padding = 1 << 16;  // Some algorithms write it out.
  if (weights.size() < 3 || weights.size() > 4 || element_count(weights) == 0) return false;
  bool is_padded = false;
  bool is_strided = false;
  bool is_3x3 = weights.size() == 4;
  for (const window_axis& a : window.axes(std::span{weights}.subspan(2))) {
    const std::int64_t padding = window.pads_to_same() ? a.span() - 1 : a.before + a.after;
    if (padding > widest_padding) return false;
    is_padded = is_padded || padding > 0;
    is_strided = is_strided || a.stride > 1;
    is_3x3 = is_3x3 && a.taps == 3 && a.dilation == 1;
  }
  switch (algorithm) {
    case conv_algorithm::gemm: return true;
    case conv_algorithm::direct: return !is_padded;
    case conv_algorithm::pointwise:
      return !is_padded && !is_strided && element_count(std::span{weights}.subspan(2)) == 1;
    case conv_algorithm::depthwise: return weights[0] == groups && weights[1] == 1;
    case conv_algorithm::sequence: return weights.size() == 3 && !is_strided && groups == 1;
    default: return is_3x3 && !is_strided && groups == 1;
  }
}

template <class Op>
void infer_fused_conv(inference<Op> op) {
  const sliding_window window = window_of<Op>(op.attributes());
  infer_in_layout(op, true, [&](const node_inference& first) {
    infer_convolution(first, fused_input::weights, fused_input::bias, window, op[attr<"group">],
                      op[attr<"kernel_shape">]);
  });
  expect_shape(op, fused_input::residual, *op.output().shape);

  const std::optional<extents> weights = op.input(fused_input::weights).fixed_shape();
  require(!weights || can_convolve(conv_algorithm_of(op), *weights, op[attr<"group">], window),
          "the algorithm '", op[attr<"algorithm">], "' does not suit this convolution");
}

template <class Op>
void infer_fused_matmul(inference<Op> op) {
  value_info right{.shape = shape_of_least_rank(op, fused_input::weights, 2)};
  symbolic_shape& b = *right.shape;
  if (op[attr<"transB">]) std::swap(b[b.size() - 2], b.back());
  require(matmul_algorithm_of(op) == matmul_algorithm::batched || (b.size() == 2 && !same(b[0], 0)),
          "weights of shape ", b, " cannot be packed");
  const std::array<const value_info*, 2> operands{&op.input(fused_input::data), &right};
  op.output().shape = matmul_shape({{}, operands, {}, 0, graft::detail::no_bodies}, 0, 1);
  expect_shape(op, fused_input::bias, {b.back()});
  expect_shape(op, fused_input::residual, *op.output().shape);
}

template <class Op>
tensor convolved(call<Op> op, const tensor& image, const tensor& weights) {
  return evaluate<conv>(op.host().pool(), {image, weights, op.input_or_none(fused_input::bias)},
                        attr<"auto_pad"> = op[attr<"auto_pad">], attr<"dilations"> = op[attr<"dilations">],
                        attr<"group"> = op[attr<"group">], attr<"pads"> = op[attr<"pads">],
                        attr<"strides"> = op[attr<"strides">], attr<"channels_last"> = true);
}

template <class Op>
tensor multiplied(call<Op> op, const tensor& left, tensor right) {
  if (op[attr<"transB">]) {
    ints order = first_integers(right.rank());
    std::swap(order[order.size() - 2], order.back());
    right = evaluate<transpose>({right}, attr<"perm"> = order);
  }
  return evaluate<matmul>(op.host().pool(), {left, right});
}

inline tensor biased(const node_call& op, const tensor& product) {
  return op.has_input(fused_input::bias) ? evaluate<add>({product, op.input(fused_input::bias)}) : product;
}

template <class Op>
tensor finished(call<Op> op, const tensor& sums, const tensor& residual) {
  tensor x = residual ? evaluate<add>({sums, residual}) : sums;
  const float alpha = op[attr<"alpha">];
  switch (activation_of(op)) {
    case fused_activation::none: break;
    case fused_activation::relu: return evaluate<relu>({x});
    case fused_activation::clip:
      return evaluate<clip>({x, tensor::scalar(alpha), tensor::scalar(op[attr<"beta">])});
    case fused_activation::gelu: return evaluate<gelu>({x});
    case fused_activation::gelu_tanh: return evaluate<gelu>({x}, attr<"approximate"> = "tanh");
    case fused_activation::silu: return evaluate<mul>({x, evaluate<sigmoid>({x})});
    case fused_activation::hard_swish: return evaluate<hard_swish>({x});
    case fused_activation::leaky_relu: return evaluate<leaky_relu>({x}, attr<"alpha"> = alpha);
  }
  return x;
}

}  // namespace graft::ops::detail
