#pragma once

#include <graft/onnx/detail/contrib/node.hpp>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

// Norms, activations and products with an epilogue, on floats.
namespace graft::onnx::detail::contrib {

/// The epsilon of the norms in com.microsoft.
inline constexpr float default_epsilon = 1e-12F;

inline value_list layer_norm(node& n) {
  require(n.type(0) == n.type(1), "its input and its scale differ in type");
  if (n.op_type().starts_with("Simplified")) return {n.forward("RMSNormalization", {n.input(0), n.input(1)})};
  const std::array inputs{n.input(0), n.input(1), n.optional(2)};
  return outputs_of(n.forward("LayerNormalization", inputs, std::clamp<std::size_t>(n.output_count(), 1, 3)));
}

inline value_list skip_layer_norm(node& n) {
  const bool is_rms = n.op_type().starts_with("SkipSimplified");
  // In this order, a product in front takes the bias and the skip as its epilogue.
  ir::value* sum = n("Add", {n.plus(n.input(0), n.optional(is_rms ? 3 : 4)), n.input(1)});
  ir::value* y = n(is_rms ? "RMSNormalization" : "LayerNormalization",
                   {sum, n.input(2), is_rms ? nullptr : n.optional(3)},
                   {{"epsilon", n.real("epsilon", default_epsilon)}});
  return {y, nullptr, nullptr, sum};
}

/// EmbedLayerNormalization, and QEmbedLayerNormalization, whose last inputs are five scales and five zero
/// points.
inline value_list embed_layer_norm(node& n) {
  const bool has_codes = n.op_type().starts_with('Q');
  const auto decoded = [&](ir::value* x, std::size_t index) {
    return has_codes ? n("DequantizeLinear", {x, n.input(index + 6), n.input(index + 11)}) : x;
  };
  const auto rows = [&](std::size_t table, ir::value* ids) {
    return decoded(n("Gather", {n.input(table), ids}), table);
  };
  ir::value* ids = n.input(0);
  ir::value* positions = !has_codes && n.optional(8) != nullptr ? n.input(8) : n.range(n.size(ids, 1));
  ir::value* sum = n("Add", {rows(2, ids), rows(3, positions)});
  if (n.optional(1) != nullptr) sum = n.plus(sum, rows(4, n.input(1)));
  ir::value* y = n("LayerNormalization", {sum, decoded(n.input(5), 5), decoded(n.input(6), 6)},
                   {{"epsilon", n.real("epsilon", default_epsilon)}});

  n.take<std::int64_t>("mask_index_type");  // It only says whether the second output is there.
  ir::value* kept =
      n.optional(7) != nullptr
          ? n.cast(n("Equal", {n.input(7), n.scalar(1, element_type::int32)}), element_type::int32)
          : n("Sub", {ids, ids});
  return {y, n("ReduceSum", {kept, n.list({1})}, {{"keepdims", 0}}), sum};
}

/// Gelu, BiasGelu and FastGelu.
inline value_list gelu(node& n) {
  const std::string form = n.op_type() == "FastGelu" ? "tanh" : "none";
  return {n("Gelu", {n.plus(n.input(0), n.optional(1))}, {{"approximate", form}})};
}

inline value_list quick_gelu(node& n) {
  const float alpha = n.real("alpha", 1.702F);
  ir::value* x = n.input(0);
  return {n("Mul", {x, n("Sigmoid", {alpha == 1 ? x : n("Mul", {x, n.scalar(alpha, n.type(0))})})})};
}

inline ir::value* activate(const node& n, const std::string& name, const value_list& operands,
                           const std::vector<named_attribute>& parameters) {
  if (name.empty()) return operands[0];
  const op_descriptor* op = standard_operators().find({}, name);
  require(op != nullptr && op->is(trait::elementwise) && (op->inputs.size() == 1 || name == "Clip"),
          "Graft does not know its activation ", name);
  return &n.body_writer::node(name, operands, parameters).output();
}

inline value_list fused_conv(node& n) {
  const std::string activation = n.take<std::string>("activation").value_or("");
  const floats given = n.take<floats>("activation_params").value_or(floats{});
  require(given.size() <= 2, "it has more than two activation_params");
  value_list operands{n.plus(n.forward("Conv", {n.input(0), n.input(1), n.optional(2)}), n.optional(3))};
  std::vector<named_attribute> parameters;
  for (const float number : given) {
    if (activation == "Clip") {
      operands.push_back(n.scalar(number, n.type(0)));
    } else if (activation != "HardSwish") {  // Its parameters only repeat what ONNX fixes.
      parameters.push_back({parameters.empty() ? "alpha" : "beta", number});
    }
  }
  return {activate(n, activation, operands, parameters)};
}

inline value_list fused_gemm(node& n) {
  const std::string activation = n.take<std::string>("activation").value_or("");
  std::vector<named_attribute> parameters;
  for (const std::string_view name : {"alpha", "beta", "gamma"}) {
    if (const auto number = n.take<float>(text("activation_", name))) parameters.push_back({name, *number});
  }
  return {activate(n, activation, {n.forward("Gemm", {n.input(0), n.input(1), n.optional(2)})}, parameters)};
}

inline value_list fused_matmul(node& n) {
  const auto operand = [&](std::size_t index, char letter) {
    ir::value* x = n.input(index);
    if (n.flag(text("transBatch", letter))) {  // The first axis holds the rows.
      ints order = ops::detail::first_integers(n.rank(index));
      require(order.size() > 2, "it transposes the batch of a matrix");
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
      x = n.transpose(x, order);
    }
    return n.flag(text("trans", letter)) ? n.swap_last_axes(x, n.info(index).rank()) : x;
  };
  ir::value* product = n("MatMul", {operand(0, 'A'), operand(1, 'B')});
  const float alpha = n.real("alpha", 1);
  return {alpha == 1 ? product : n("Mul", {product, n.scalar(alpha, n.type(0))})};
}

}  // namespace graft::onnx::detail::contrib
