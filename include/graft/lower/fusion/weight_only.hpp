#pragma once

#include <graft/lower/fusion.hpp>
#include <graft/lower/fusion/detail/node_copy.hpp>
#include <graft/ops/fused_products.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/weight_only.hpp>
#include <graft/rules/common.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>

// A product with a dequantized weight, or a lookup in one, reads the codes instead, so that the floats never
// exist. These wait until a product has taken in its epilogue.
namespace graft::lower {
namespace detail::weight_only_fusions {

using namespace catalogue::detail;

inline constexpr auto codes = value<"codes">;
inline constexpr auto scales = constant<"scales">;
inline constexpr auto zeros = constant<"zeros">;
inline constexpr auto block = attr_value<"block">;
inline constexpr auto transposed = attr_value<"transposed">;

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
  const auto grid = ops::detail::scale_grid::of(matrix.fixed_shape().value_or(extents{}), all_scales.shape(),
                                                along, block_size);
  const std::size_t run = is_transposed ? grid.block_columns : grid.block_rows;
  return run == (is_transposed ? grid.columns : grid.rows) || run * bit_width(matrix.type) % 32 == 0;
}

inline ir::value* multiply_by_codes(rewriter& builder, const ir::value& output, ir::value* matrix,
                                    ir::value* all_scales, std::int64_t along, std::int64_t block_size) {
  return node_copy{*output.producer(), descriptor_of<ops::weight_only_matmul>()}
      .with_input(ops::detail::fused_input::weights, matrix)
      .with_input(ops::weight_only_matmul::scales, all_scales)
      .with_attribute("axis", along)
      .with_attribute("block_size", block_size)
      .add_to(builder);
}

inline constexpr auto weight_only_matmul =
    rule<"weight_only_matmul">(y = op<ops::fused_matmul>(x, weights, rest, attr<"algorithm"> = word<"packed">,
                                                         attr<"transB"> = transposed, others),
                               apply<multiply_by_codes>(y, codes, scales, axis, block))
        .when<is_all_zero>(zeros)
        .when<has_whole_words>(codes, scales, axis, block, transposed)
        .last()
        .example(x = shaped<2, 8>, c = typed<element_type::int8, 8, 3>, scales = shaped<2, 3>, axis = lit<0>,
                 block = lit<4>);

inline constexpr auto weight_only_gather =
    rule<"weight_only_gather">(
        gather(weights, z),
        op<ops::gather_codes>(codes, z, scales, attr<"axis"> = axis, attr<"block_size"> = block))
        .when<is_all_zero>(zeros)
        .example(c = typed<element_type::int8, 4, 6>, scales = shaped<4, 3>, axis = lit<1>, block = lit<2>);

inline constexpr auto all = rules(weight_only_matmul, weight_only_gather);

}  // namespace detail::weight_only_fusions

template <>
inline constexpr auto fusion_set<"weight_only"> = detail::weight_only_fusions::all;

}  // namespace graft::lower
