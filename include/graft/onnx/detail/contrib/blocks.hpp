#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/onnx/detail/contrib/node.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

// Weights of 2, 4 or 8 bits, with a scale for each block. They become a blocked DequantizeLinear.
namespace graft::onnx::detail::contrib {

inline element_type code_type(std::int64_t bits) {
  require(bits == 2 || bits == 4 || bits == 8, "its codes have ", bits, " bits, and not 2, 4 or 8");
  return bits == 8 ? element_type::uint8 : element_type::uint4;
}

/// An input's bytes as codes of this shape. Each row may end in padding; without any, the bytes are shared.
inline ir::value* unpacked(node& n, std::size_t index, std::int64_t bits, extents shape) {
  const auto [name, packed] = n.stored(index);
  const element_type type = code_type(bits);
  const std::size_t count = element_count(shape);
  require(packed.type() == element_type::uint8 && count > 0, "its input ", index, " holds no packed codes");
  const std::size_t width = to_size(bits);
  const std::size_t columns = to_size(shape.back());
  const std::size_t rows = count / columns;
  const std::size_t row_bits = packed.size() / rows * 8;
  require(packed.size() % rows == 0 && row_bits / width >= columns, "its input ", index, ", ", packed,
          ", does not hold ", shape, " codes of ", bits, " bits");
  if (width == bit_width(type) && row_bits == columns * width)
    return &n.graph().add_constant({type, std::move(shape), packed.storage()}, name);

  const tensor_buffer result{type, std::move(shape), os::allocate_spilled};
  std::ranges::fill(result.bytes(), std::byte{});
  const auto mask = static_cast<std::byte>((1U << width) - 1);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t from = i / columns * row_bits + i % columns * width;
    const std::size_t to = i * bit_width(type);
    result.bytes()[to / 8] |= (packed.bytes()[from / 8] >> from % 8 & mask) << to % 8;
  }
  return &n.graph().add_constant(result.share(), name);
}

/// Packed zero points, which are the middle code if they are omitted.
inline ir::value* zero_points(node& n, std::size_t index, std::int64_t bits, extents shape) {
  if (n.optional(index) != nullptr) return unpacked(n, index, bits, std::move(shape));
  const tensor_buffer middle{code_type(bits), std::move(shape)};
  std::ranges::fill(middle.bytes(), static_cast<std::byte>(bits == 8 ? 0x80 : bits == 4 ? 0x88 : 0x22));
  return n.constant(middle.share());
}

inline value_list matmul_nbits(node& n) {
  const std::int64_t depth = n.count("K");
  const std::int64_t outputs = n.count("N");
  const std::int64_t block = n.count("block_size");
  const std::int64_t blocks = ceil_divide(depth, block);
  const std::int64_t bits = n.integer("bits", 4);
  n.take<std::int64_t>("accuracy_level");  // See activation_rounding.hpp.
  n.expect("weight_prepacked", 0);

  ir::value* codes = unpacked(n, 1, bits, {outputs, depth});
  ir::value* scales = n.reshape(n.input(2), {outputs, blocks});
  const bool has_real_zeros = n.optional(3) != nullptr && is_float(n.type(3));
  ir::value* zeros =
      has_real_zeros ? n.reshape(n.input(3), {outputs, blocks}) : zero_points(n, 3, bits, {outputs, blocks});
  ir::value* groups = n.optional(4);
  require(groups == nullptr || n.optional(3) == nullptr,
          "it has g_idx and zero points, which ONNX Runtime does not combine as it documents");
  ir::value* weights = nullptr;
  if (has_real_zeros || groups != nullptr) {
    if (groups == nullptr) groups = n("Div", {n.range(n.list({depth})), n.list({block})});
    ir::value* shifts = n.along(1, "Gather", {n.cast(zeros, n.type(2)), groups});
    weights =
        n("Mul", {n("Sub", {n.cast(codes, n.type(2)), shifts}), n.along(1, "Gather", {scales, groups})});
  } else {
    weights = n("DequantizeLinear", {codes, scales, zeros}, {{"axis", 1}, {"block_size", block}});
  }
  return {n.plus(n("MatMul", {n.input(0), n.transpose(weights, {1, 0})}), n.optional(5))};
}

inline value_list gather_block_quantized(node& n) {
  const std::int64_t bits = n.integer("bits", 4);
  const std::int64_t axis = n.integer("quantize_axis", 1);
  const std::int64_t block = n.integer("block_size", 128);
  require(block > 0, "its block_size is not positive");
  ir::value* codes = n.input(0);
  ir::value* zeros = n.optional(3);
  if (n.type(0) == element_type::uint8) {
    extents shape = n.stored(0).value.shape();
    const std::size_t blocked = normalize_axis(axis, shape.size());
    shape.back() *= 8 / std::clamp<std::int64_t>(bits, 1, 8);
    codes = unpacked(n, 0, bits, shape);
    shape[blocked] = ceil_divide(shape[blocked], block);
    zeros = zero_points(n, 3, bits, shape);
  }
  ir::value* table =
      n("DequantizeLinear", {codes, n.input(2), zeros}, {{"axis", axis}, {"block_size", block}});
  return {n.along(n.integer("gather_axis", 0), "Gather", {table, n.input(1)})};
}

}  // namespace graft::onnx::detail::contrib
