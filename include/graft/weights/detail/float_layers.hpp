#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ir/prune.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/ops/reshaping.hpp>

#include <cstddef>
#include <utility>

// ONNX Runtime runs a layer as integers if its data comes from a DequantizeLinear, and even rounds a float
// weight to that end. Such a weight has no bound on its pairs, and the check has not seen that rounding.
namespace graft::weights::detail {

inline bool is_layer(const ir::node& n) {
  return n.is<ops::conv>() || n.is<ops::conv_transpose>() || n.is<ops::gemm>() || n.is<ops::matmul>();
}

/// Whether ONNX Runtime carries a DequantizeLinear forward through this node.
inline bool passes_codes_on(const ir::node* n) {
  return n != nullptr &&
         (n->is<ops::max_pool>() || n->is<ops::reshape>() || n->is<ops::flatten>() ||
          n->is<ops::transpose>() || n->is<ops::squeeze>() || n->is<ops::unsqueeze>() || n->is<ops::slice>());
}

/// If an operand of a layer is decoded from codes, spells that as (Cast(codes) - zero point) * scale, which
/// gives the same floats and is not fused. Other readers keep the DequantizeLinear.
inline void keep_in_float(ir::node& layer, std::size_t operand = 0) {
  if (!is_layer(layer)) return;
  ir::use use{&layer, operand};
  while (passes_codes_on(use.user->input(use.index)->producer()))
    use = {use.user->input(use.index)->producer(), 0};
  ir::node* decoder = use.user->input(use.index)->producer();
  if (decoder == nullptr || !decoder->is<ops::dequantize_linear>()) return;
  const element_type type = decoder->input(1)->info.type;
  // Only a type that is wider than the codes holds them all, and only one scale for all of them is fused.
  if (!is_float(type) || decoder->output().info.type != type || decoder->input(1)->constant().size() != 1 ||
      bit_width(decoder->input(0)->info.type) >= bit_width(type))
    return;

  ir::builder before{*use.user};
  const auto scalar = [&](ir::value* v) {
    return v->constant() ? before.constant(v->constant().reshaped({}).converted(type))
                         : before.add<ops::cast>({v}, attr<"to"> = type);
  };
  ir::value* floats = before.add<ops::cast>({decoder->input(0)}, attr<"to"> = type);
  if (decoder->input(2) != nullptr) floats = before.add<ops::sub>({floats, scalar(decoder->input(2))});
  use.user->set_input(use.index, before.add<ops::mul>({floats, scalar(decoder->input(1))}));
  if (decoder->output().uses().empty()) ir::erase_with_operands({decoder}, [](const ir::node&) {});
}

}  // namespace graft::weights::detail
