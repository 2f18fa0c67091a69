#pragma once

#include <graft/ops/conversion.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/internal/fused_products.hpp>
#include <graft/ops/internal/weight_only.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/rules/detail/common.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

// A product with a dequantized weight, or a lookup in one, reads the codes instead, so that the floats never
// exist. These wait until a product has taken in its epilogue.
namespace graft::passes {
namespace detail::weight_only_fusions {

using namespace catalogue::detail;

inline constexpr auto codes = value<"codes">;
inline constexpr auto scales = constant<"scales">;
inline constexpr auto zeros = constant<"zeros">;
inline constexpr auto block = attr_value<"block">;
inline constexpr auto transposed = attr_value<"transposed">;
inline constexpr auto swapped = attr<"perm"> = list<1, 0>;

/// A tied weight is stored once, and its codes are transposed at load.
inline constexpr auto stored_codes = codes =
    either(c, shared(transpose(c, attr<"perm"> = attr_value<"order">)));

inline constexpr auto weights = shared(dequantize_linear(stored_codes, scales, optional(zeros),
                                                         attr<"axis"> = axis, attr<"block_size"> = block));

inline bool is_all_zero(const tensor& t) {
  return std::all_of(t.bytes().begin(), t.bytes().end(), [](std::byte b) { return b == std::byte{0}; });
}

/// The kernel takes its codes a word at a time, and no word may straddle two blocks.
inline bool has_whole_words(const value_info& matrix, const tensor& all_scales, std::int64_t along,
                            std::int64_t block_size, bool is_transposed) {
  const auto blocks = ops::detail::scale_blocks::of(matrix.fixed_shape().value_or(extents{}),
                                                    all_scales.shape(), along, block_size);
  const std::size_t run = is_transposed ? blocks.block_columns : blocks.block_rows;
  return run == (is_transposed ? blocks.columns : blocks.rows) || run * bit_width(matrix.type) % 32 == 0;
}

inline constexpr auto packed = attr<"algorithm"> = word<"packed">;

constexpr auto reading_codes(term auto matrix, auto... settings) {
  return amend<ops::weight_only_matmul>(y, input<"W"> = matrix, input<"scales"> = scales,
                                        attr<"block_size"> = block, settings...);
}

inline constexpr auto weight_only_matmul =
    rule<"weight_only_matmul">(
        y = op<ops::fused_matmul>(x, input<"W"> = weights, packed, attr<"transB"> = transposed),
        reading_codes(codes, attr<"axis"> = axis))
        .when<is_all_zero>(zeros)
        .when<has_whole_words>(codes, scales, axis, block, transposed)
        .last();

inline std::int64_t other_axis(std::int64_t along) { return 1 - to_int(normalize_axis(along, 2)); }

inline bool has_whole_words_transposed(const value_info& matrix, const tensor& all_scales, std::int64_t along,
                                       std::int64_t block_size) {
  return all_scales.rank() == 2 && has_whole_words(matrix, all_scales, other_axis(along), block_size, true);
}

/// A tied weight in blocks, whose codes and scales the product can read as they are stored.
inline constexpr auto weight_only_transposed_matmul =
    rule<"weight_only_transposed_matmul">(
        y = op<ops::fused_matmul>(
            x,
            input<"W"> = shared(dequantize_linear(transpose(c, swapped), transpose(scales, swapped),
                                                  attr<"axis"> = axis, attr<"block_size"> = block)),
            packed, attr<"transB"> = lit<false>),
        reading_codes(c, attr<"axis"> = apply<other_axis>(axis), attr<"transB"> = lit<true>))
        .when<has_whole_words_transposed>(c, scales, axis, block)
        .last()
        .example(x = shaped<2, 8>, c = typed<element_type::int8, 3, 8>, scales = shaped<3, 2>, axis = lit<0>,
                 block = lit<4>);

inline constexpr auto weight_only_gather =
    rule<"weight_only_gather">(
        gather(weights, z),
        op<ops::gather_codes>(codes, z, scales, attr<"axis"> = axis, attr<"block_size"> = block))
        .when<is_all_zero>(zeros)
        .example(c = typed<element_type::int8, 4, 6>, scales = shaped<4, 3>, axis = lit<1>, block = lit<2>);

/// The size of the blocks, if `chosen` gives each column of the codes the scale of its own block.
inline std::optional<std::int64_t> size_of_blocks(const tensor& matrix, const tensor& all_scales,
                                                  const tensor& chosen) {
  if (!ops::detail::signed_codes.contains(matrix.type()) || matrix.rank() != 2 || matrix.size() == 0 ||
      chosen.shape() != extents{matrix.shape()[1]})
    return std::nullopt;
  const ints blocks = chosen.to_vector<std::int64_t>();
  const std::int64_t size = std::count(blocks.begin(), blocks.end(), 0);
  for (std::size_t column = 0; column < blocks.size(); ++column) {
    if (size == 0 || blocks[column] != to_int(column) / size) return std::nullopt;
  }
  if (all_scales.shape() != extents{matrix.shape()[0], blocks.back() + 1}) return std::nullopt;
  return size;
}

/// A lookup as `quantize --block` spells it.
inline constexpr auto gather_codes_and_scales =
    rule<"gather_codes_and_scales">(
        cast(gather(either(c, shared(cast(c, into<element_type::int8>))), z), into<element_type::float32>) *
            gather(gather(scales, z), b, attr<"axis"> = lit<-1>),
        op<ops::gather_codes>(c, z, scales, attr<"block_size"> = apply<size_of_blocks>(c, scales, b)))
        .example(c = typed<element_type::int8, 4, 5>, scales = shaped<4, 3>, b = list<0, 0, 1, 1, 2>);

inline constexpr auto all =
    rules(weight_only_matmul, weight_only_transposed_matmul, weight_only_gather, gather_codes_and_scales);

}  // namespace detail::weight_only_fusions

template <>
inline constexpr auto detail::fusion_set<"weight_only"> = detail::weight_only_fusions::all;

}  // namespace graft::passes
