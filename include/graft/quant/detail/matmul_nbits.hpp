#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/ops/reshaping.hpp>

#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

// ONNX Runtime fuses a dequantized matrix and its product into MatMulNBits, which by default also rounds the
// other operand to int8, with a scale for each block. A check that ignored this would promise too much.
namespace graft::quant::detail {

/// ONNX Runtime 1.26 fuses larger powers of two as well, but computes garbage with them.
inline constexpr std::size_t largest_fused_block = 256;

inline bool is_fused_block(std::size_t size) { return size >= 16 && std::has_single_bit(size); }

inline bool is_plain_product(const ir::node& n) {
  if (!n.is<ops::gemm>()) return n.is<ops::matmul>();
  return !n.attribute<ops::gemm, "transA">() && !n.attribute<ops::gemm, "transB">() &&
         n.attribute<ops::gemm, "alpha">() == 1 &&
         (n.input(2) == nullptr || n.attribute<ops::gemm, "beta">() == 1);
}

/// The size of the blocks in which that kernel rounds this node's first operand, if it takes the node.
inline std::optional<std::int64_t> nbits_block(const ir::node& n) {
  constexpr std::int64_t block_for_channel_scales = 32;
  const auto is_decoder = [](const ir::node* maker) {
    return maker != nullptr && maker->is<ops::dequantize_linear>();
  };
  if (!is_plain_product(n) || is_decoder(n.input(0)->producer()) || !is_decoder(n.input(1)->producer()))
    return std::nullopt;
  const ir::node& decoder = *n.input(1)->producer();
  const ir::value* codes = decoder.input(0);
  while (codes->producer() != nullptr && codes->producer()->is<ops::transpose>())
    codes = codes->producer()->input(0);
  if (codes->constant().rank() != 2 || bit_width(codes->info.type) > 8 || !n.input(1)->info.fixed_shape())
    return std::nullopt;
  const std::int64_t block = decoder.attribute<ops::dequantize_linear, "block_size">();
  const bool along_inputs = decoder.attribute<ops::dequantize_linear, "axis">() % 2 == 0;
  if (block != 0) return along_inputs && is_fused_block(to_size(block)) ? std::optional{block} : std::nullopt;
  const bool fuses = !along_inputs || decoder.input(1)->constant().size() == 1;
  return fuses ? std::optional{block_for_channel_scales} : std::nullopt;
}

inline void round_data_in_blocks(ir::node& product, std::int64_t block) {
  ir::builder at{product};
  const auto list = [&](const ints& numbers) { return at.constant(tensor::list(numbers)); };
  const auto number = [&](float x) { return at.constant(tensor::scalar(x)); };
  const std::int64_t depth = product.input(1)->info.fixed_shape().value()[0];
  ir::value* floats = at.add<ops::cast>({product.input(0)}, attr<"to"> = element_type::float32);
  ir::value* padded =
      at.add<ops::pad>({floats, list({0, (block - depth % block) % block}), nullptr, list({-1})});
  ir::value* blocks = at.add<ops::reshape>({padded, list({-1, block})});
  ir::value* peaks = at.add<ops::reduce_max>({at.add<ops::abs>({blocks}), list({1})});
  ir::value* scales =
      at.add<ops::max>({at.add<ops::div>({peaks, number(127)}), number(std::numeric_limits<float>::min())});
  ir::value* rounded = at.add<ops::mul>({at.add<ops::round>({at.add<ops::div>({blocks, scales})}), scales});
  ir::value* whole =
      at.add<ops::reshape>({rounded, at.add<ops::shape_of>({padded})}, attr<"allowzero"> = true);
  ir::value* cut = at.add<ops::slice>({whole, list({0}), list({depth}), list({-1})});
  product.set_input(0, at.add<ops::cast>({cut}, attr<"to"> = product.input(1)->info.type));
}

/// A model to measure with, which rounds as that kernel does. Nothing if the kernel would take no node.
inline std::optional<model> with_nbits_rounding(model m) {
  ir::infer_shapes(m.graph());
  std::vector<std::pair<ir::node*, std::int64_t>> fused;
  ir::for_each_node(m.graph(), [&](ir::node& n) {
    if (const std::optional<std::int64_t> block = nbits_block(n)) fused.emplace_back(&n, *block);
  });
  if (fused.empty()) return std::nullopt;
  for (const auto& [product, block] : fused) round_data_in_blocks(*product, block);
  return m;
}

}  // namespace graft::quant::detail
