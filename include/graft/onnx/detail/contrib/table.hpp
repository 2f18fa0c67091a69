#pragma once

#include <graft/onnx/detail/contrib/attention.hpp>
#include <graft/onnx/detail/contrib/blocks.hpp>
#include <graft/onnx/detail/contrib/layers.hpp>
#include <graft/onnx/detail/contrib/quantized.hpp>
#include <graft/ops/interface.hpp>

#include <array>
#include <memory>
#include <string_view>

// ONNX Runtime's own operators, which it calls contrib operators. Each is read as the call of a function
// whose body says the same in standard ones.
namespace graft::onnx::detail::contrib {

/// Writes the body, and returns its outputs. An error says why there is none.
using definition = value_list (*)(node&);

inline definition find_definition(std::string_view domain, std::string_view op_type, int opset) {
  if (domain.empty()) {
    const bool is_norm =
        op_type == "SimplifiedLayerNormalization" || (op_type == "LayerNormalization" && opset < 17);
    return is_norm && opset >= oldest_opset && opset <= newest_opset ? layer_norm : nullptr;
  }
  struct entry {
    std::string_view name;
    definition define;
  };
  static constexpr auto table = std::to_array<entry>({
      {"Attention", attention},
      {"BiasGelu", gelu},
      {"DequantizeLinear", linear_quantization},
      {"DynamicQuantizeLSTM", dynamic_quantize_lstm},
      {"DynamicQuantizeMatMul", dynamic_quantize_matmul},
      {"EmbedLayerNormalization", embed_layer_norm},
      {"FastGelu", gelu},
      {"FusedConv", fused_conv},
      {"FusedGemm", fused_gemm},
      {"FusedMatMul", fused_matmul},
      {"GatherBlockQuantized", gather_block_quantized},
      {"Gelu", gelu},
      {"GroupQueryAttention", group_query_attention},
      {"MatMulIntegerToFloat", matmul_integer_to_float},
      {"MatMulNBits", matmul_nbits},
      {"MultiHeadAttention", multi_head_attention},
      {"NhwcMaxPool", nhwc_max_pool},
      {"QAttention", qattention},
      {"QEmbedLayerNormalization", embed_layer_norm},
      {"QGemm", qgemm},
      {"QLinearAdd", qlinear_binary},
      {"QLinearAveragePool", qlinear_unary},
      {"QLinearConcat", qlinear_concat},
      {"QLinearConv", qlinear_conv},
      {"QLinearGlobalAveragePool", qlinear_unary},
      {"QLinearLeakyRelu", qlinear_unary},
      {"QLinearMul", qlinear_binary},
      {"QLinearReduceMean", qlinear_reduce_mean},
      {"QLinearSigmoid", qlinear_unary},
      {"QLinearSoftmax", qlinear_softmax},
      {"QLinearWhere", qlinear_where},
      {"QuantizeLinear", linear_quantization},
      {"QuickGelu", quick_gelu},
      {"RotaryEmbedding", rotary_embedding},
      {"SkipLayerNormalization", skip_layer_norm},
      {"SkipSimplifiedLayerNormalization", skip_layer_norm},
      {"TransposeMatMul", fused_matmul},
  });
  const entry* found = domain == "com.microsoft" && opset == 1 ? find_named(table, op_type) : nullptr;
  return found != nullptr ? found->define : nullptr;
}

/// Null if the operator is not one of these. Fails on a form that has no exact equivalent.
inline std::unique_ptr<ir::graph> define(const spelling& spelled, const reading_context& context) {
  const definition write = find_definition(spelled.domain, spelled.op_type, context.opset);
  if (write == nullptr) return nullptr;
  auto body = std::make_unique<ir::graph>();
  node n{spelled, context, *body};
  n.finish(write(n));
  return body;
}

}  // namespace graft::onnx::detail::contrib
