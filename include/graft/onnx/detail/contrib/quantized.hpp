#pragma once

#include <graft/onnx/detail/contrib/node.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

// Operators on 8-bit codes. Most are a standard one between DequantizeLinear and QuantizeLinear.
namespace graft::onnx::detail::contrib {

/// An input whose scale and zero point are the next two. Lists of them lie along `axis`.
inline ir::value* dequantized(node& n, std::size_t first, std::int64_t axis = 1) {
  return n.along(axis, "DequantizeLinear", {n.input(first), n.input(first + 1), n.optional(first + 2)});
}

/// Without a zero point, which follows the scale, the codes have the type of the first input.
inline ir::value* quantized(node& n, ir::value* y, std::size_t scale) {
  ir::value* zero = n.optional(scale + 1);
  return n("QuantizeLinear", {y, n.input(scale), zero != nullptr ? zero : n.scalar(0, n.type(0))});
}

/// The int32 bias of a product, in units of both operands' scales. Null if it is omitted.
inline ir::value* dequantized_bias(node& n, std::size_t index) {
  if (n.optional(index) == nullptr) return nullptr;
  return n("Mul", {n.cast(n.input(index), element_type::float32), n("Mul", {n.input(1), n.input(4)})});
}

/// `apply`, which takes the channels first, on the first input.
inline ir::value* in_layout(node& n, bool channels_last, ir::value* x,
                            function_ref<ir::value*(ir::value*)> apply) {
  if (!channels_last) return apply(x);
  ints to_first = ops::detail::first_integers(n.rank(0));
  require(to_first.size() > 2, "its input has no spatial axis");
  ints to_last = to_first;
  std::rotate(to_first.begin() + 1, to_first.end() - 1, to_first.end());
  std::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());
  return n.transpose(apply(n.transpose(x, to_first)), to_last);
}

inline std::string_view without_qlinear(const node& n) {
  return n.op_type().substr(std::string_view{"QLinear"}.size());
}

inline value_list qlinear_unary(node& n) {
  const auto apply = [&](ir::value* x) { return n.forward(without_qlinear(n), {x}); };
  return {quantized(n, in_layout(n, n.flag("channels_last"), dequantized(n, 0), apply), 3)};
}

inline value_list qlinear_binary(node& n) {
  return {quantized(n, n(without_qlinear(n), {dequantized(n, 0), dequantized(n, 3)}), 6)};
}

inline value_list qlinear_where(node& n) {
  return {quantized(n, n("Where", {n.input(0), dequantized(n, 1), dequantized(n, 4)}), 7)};
}

inline value_list qlinear_concat(node& n) {
  value_list parts{dequantized(n, 2)};
  for (std::size_t first = 5; first < n.input_count(); first += 3) parts.push_back(dequantized(n, first));
  return {quantized(n, &n.forward("Concat", parts).output(), 0)};
}

inline value_list qlinear_reduce_mean(node& n) {
  ir::value* axes = n.constant(tensor::list(n.take<ints>("axes").value_or(ints{})));
  return {quantized(n, n.forward("ReduceMean", {dequantized(n, 0), axes}), 3)};
}

inline value_list qlinear_softmax(node& n) {
  const std::int64_t axis = n.integer("axis", -1);
  ir::value* x = dequantized(n, 0);
  if (n.count("opset") >= 13 || axis == -1) return {quantized(n, n.along(axis, "Softmax", {x}), 3)};
  ir::value* rows = n("Softmax", {n.along(axis, "Flatten", {x})});
  return {quantized(n, n("Reshape", {rows, n("Shape", {n.input(0)})}), 3)};
}

inline value_list qlinear_conv(node& n) {
  const auto apply = [&](ir::value* x) {
    return n.forward("QLinearConv", {x, n.input(1), n.input(2), n.input(3), n.input(4), n.input(5),
                                     n.input(6), n.input(7), n.optional(8)});
  };
  return {in_layout(n, n.flag("channels_last"), n.input(0), apply)};
}

inline value_list nhwc_max_pool(node& n) {
  return {in_layout(n, true, n.input(0), [&](ir::value* x) { return n.forward("MaxPool", {x}); })};
}

inline value_list qgemm(node& n) {
  const std::int64_t transposed = n.integer("transB", 0);
  const float alpha = n.real("alpha", 1);
  ir::value* y =
      n("Gemm", {dequantized(n, 0), dequantized(n, 3, transposed != 0 ? 0 : 1), dequantized_bias(n, 6)},
        {{"transA", n.integer("transA", 0)}, {"transB", transposed}, {"alpha", alpha}, {"beta", alpha}});
  return {n.optional(7) != nullptr ? quantized(n, y, 7) : y};
}

/// QuantizeLinear and DequantizeLinear, which took 4 and 16 bits before the standard ones did.
inline value_list linear_quantization(node& n) {
  return {n.forward(n.op_type(), {n.input(0), n.input(1), n.optional(2)})};
}

struct codes {
  ir::value* values;
  ir::value* scale;
  ir::value* zero_point;
};

/// As ONNX Runtime's dynamic quantizer spells it.
inline ir::value* integer_product(const node& n, const codes& a, const codes& b, element_type type) {
  // Sums overflow 16-bit floats.
  const auto wide = [&](ir::value* x) {
    return type == element_type::float32 ? x : n.cast(x, element_type::float32);
  };
  ir::value* sums = n("MatMulInteger", {a.values, b.values, a.zero_point, b.zero_point});
  ir::value* y = n("Mul", {n.cast(sums, element_type::float32), n("Mul", {wide(a.scale), wide(b.scale)})});
  return type == element_type::float32 ? y : n.cast(y, type);
}

inline value_list matmul_integer_to_float(node& n) {
  ir::value* y = integer_product(n, {n.input(0), n.input(2), n.optional(4)},
                                 {n.input(1), n.input(3), n.optional(5)}, n.type(2));
  return {n.plus(y, n.optional(6))};
}

inline value_list dynamic_quantize_matmul(node& n) {
  const value_list a = outputs_of(n.forward("DynamicQuantizeLinear", std::array{n.input(0)}, 3));
  ir::value* y =
      integer_product(n, {a[0], a[1], a[2]}, {n.input(1), n.input(2), n.optional(3)}, element_type::float32);
  return {n.plus(y, n.optional(4))};
}

/// How ONNX Runtime rounds the activations depends on how it shares the batch among threads. Here they stay
/// floats.
inline value_list dynamic_quantize_lstm(node& n) {
  const auto weights = [&](std::size_t index, std::size_t scale) {
    // One row for each scale, which is that of a direction or of one of its outputs.
    ir::value* gates = n.transpose(n.input(index), {0, 2, 1});
    ir::value* scales = n.reshape(n.input(scale), {-1});
    ir::value* rows = n("Reshape", {gates, n.along(0, "Concat", {n("Shape", {scales}), n.list({-1})})});
    ir::value* decoded = n.along(0, "DequantizeLinear", {rows, scales, n.reshape(n.input(scale + 1), {-1})});
    return n("Reshape", {decoded, n("Shape", {gates})});
  };
  const std::array inputs{n.input(0),    weights(1, 8), weights(2, 10), n.optional(3),
                          n.optional(4), n.optional(5), n.optional(6),  n.optional(7)};
  return outputs_of(n.forward("LSTM", inputs, 3));
}

}  // namespace graft::onnx::detail::contrib
