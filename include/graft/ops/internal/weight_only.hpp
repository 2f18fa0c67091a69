#pragma once

#include <graft/core/half.hpp>
#include <graft/ops/detail/copying.hpp>
#include <graft/ops/detail/fused_operands.hpp>
#include <graft/ops/detail/scale_blocks.hpp>
#include <graft/ops/quantization.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

/// Operators that read a matrix as codes and scales, where the model has DequantizeLinear.
/// `axis` and `block_size` are that operator's.
namespace graft::ops {
namespace detail {

inline constexpr type_set signed_codes = type_set{element_type::int4} | element_type::int8;
inline constexpr type_set scale_types = types::float32 | element_type::float16;

template <class Signature>
constexpr auto with_scale_blocks(Signature signature) {
  return signature.attributes(attribute<std::int64_t>("axis", 1), attribute<std::int64_t>("block_size", 0));
}

template <class Op>
void check_scale_blocks(inference<Op> op, std::size_t codes, std::size_t scales) {
  if (op.has_input(Op::zero_points)) {
    const value_info& zeros = op.input(Op::zero_points);
    const std::optional<extents> shape = zeros.fixed_shape();
    const std::optional<extents> other = op.input(scales).fixed_shape();
    require(zeros.type == op.input(codes).type &&
                (!shape || !other || element_count(*shape) == element_count(*other)),
            "the zero points do not suit the codes and the scales");
  }
  static_cast<void>(op.shape(codes, 2));
  const std::optional<extents> matrix = op.input(codes).fixed_shape();
  const std::optional<extents> blocks = op.input(scales).fixed_shape();
  if (matrix && blocks) scale_blocks::of(*matrix, *blocks, op[attr<"axis">], op[attr<"block_size">]);
}

}  // namespace detail

/// FusedMatMul of floats with a dequantized matrix.
struct weight_only_matmul {
  static constexpr std::size_t scales = 4;
  static constexpr std::size_t zero_points = 5;

  static constexpr auto signature = detail::with_scale_blocks(detail::with_fused_matmul_attributes(
      internal("WeightOnlyMatMul")
          .inputs(port("X", types::float32), port("W", detail::signed_codes),
                  port("bias", types::float32).optional(), port("residual", types::float32).optional(),
                  port("scales", detail::scale_types), port("zero_points", detail::signed_codes).optional())
          .outputs(port("Y", types::float32))));

  static void infer(inference<weight_only_matmul> op) {
    detail::check_scale_blocks(op, detail::fused_input::weights, scales);
    detail::infer_fused_matmul(op);
  }

  static void compute(call<weight_only_matmul> op) {
    using in = detail::fused_input;
    const tensor weights = evaluate<dequantize_linear>(
        {op.input(in::weights), op.input(scales).converted(element_type::float32),
         op.input_or_none(zero_points)},
        attr<"axis"> = op[attr<"axis">], attr<"block_size"> = op[attr<"block_size">]);
    op.set_output(
        0, detail::finished(op, detail::biased(op, detail::multiplied(op, op.input(in::data), weights)),
                            op.input_or_none(in::residual)));
  }
};

/// Gather of rows from a dequantized matrix. Only those rows are decoded.
struct gather_codes {
  static constexpr std::size_t zero_points = 3;
  static constexpr auto signature = detail::with_scale_blocks(
      internal("GatherCodes")
          .inputs(port("codes", detail::signed_codes), port("indices", types::indices),
                  port("scales", detail::scale_types), port("zero_points", detail::signed_codes).optional())
          .outputs(port("Y", types::float32)));

  struct table {
    element_type type;
    const std::byte* codes;
    element_type scale_type;
    const std::byte* scales;
    const std::byte* zero_points;  ///< May be null.

    [[nodiscard]] float scale(std::size_t block) const {
      if (scale_type == element_type::float32) return reinterpret_cast<const float*>(scales)[block];
      return reinterpret_cast<const float16*>(scales)[block].widen();
    }
  };

  /// Writes `blocks.columns` floats.
  static void decode_row(const detail::scale_blocks& blocks, const table& from, std::int64_t index,
                         float* to) {
    const std::size_t row = to_size(detail::checked_index(index, to_int(blocks.rows)));
    for (std::size_t column = 0, block = blocks.scale_at(row, 0); column < blocks.columns; ++block) {
      const int zero = from.zero_points != nullptr ? detail::code_at(from.zero_points, from.type, block) : 0;
      const float scale = from.scale(block);
      for (const std::size_t end = std::min(column + blocks.block_columns, blocks.columns); column < end;
           ++column) {
        const std::int8_t code = detail::code_at(from.codes, from.type, row * blocks.columns + column);
        to[column] = static_cast<float>(code - zero) * scale;
      }
    }
  }

  static void infer(inference<gather_codes> op) {
    detail::check_scale_blocks(op, 0, 2);
    op.output().shape.emplace(op.shape(1)).push_back(op.shape(0)[1]);
  }

  static void compute(call<gather_codes> op) {
    const auto blocks =
        detail::scale_blocks::of(op.shape(0), op.shape(2), op[attr<"axis">], op[attr<"block_size">]);
    const tensor zeros = op.input_or_none(zero_points);
    const table from{op.input(0).type(), op.input(0).bytes().data(), element_type::float32,
                     std::as_bytes(op.read<float>(2)).data(), zeros ? zeros.bytes().data() : nullptr};
    float* to = op.write<float>().data();
    for (const std::int64_t index : op.read<std::int64_t>(1)) {
      decode_row(blocks, from, index, to);
      to += blocks.columns;
    }
  }
};

using weight_only_family = family<weight_only_matmul, gather_codes>;

}  // namespace graft::ops
