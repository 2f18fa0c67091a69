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
inline constexpr auto scales = value<"scales">;
inline constexpr auto zeros = value<"zeros">;
inline constexpr auto block = attr_value<"block">;
inline constexpr auto transposed = attr_value<"transposed">;
inline constexpr auto swapped = attr<"perm"> = list<1, 0>;

/// A tied weight is transposed at load, and scales of 16 bits are widened then.
template <fixed_string Steps>
constexpr auto at_load(term auto stored) {
  return shared(through(one_of<Steps, ops::transpose, ops::cast>, stored));
}

inline constexpr auto stored_scales = scales.of<types::float32>() = at_load<"to_scales">(b);
inline constexpr auto stored_zeros = zeros = at_load<"to_zeros">(a);

inline constexpr auto weights =
    shared(dequantize_linear(codes = at_load<"to_codes">(c), stored_scales, optional(stored_zeros),
                             attr<"axis"> = axis, attr<"block_size"> = block));

/// The kernel takes its codes a word at a time, and no word may straddle two blocks.
inline bool has_whole_words(const value_info& matrix, const value_info& all_scales, std::int64_t along,
                            std::int64_t block_size, bool is_transposed) {
  return ops::detail::signed_codes.contains(matrix.type) &&
         ops::detail::scale_blocks::of(matrix.fixed_shape().value_or(extents{}),
                                       all_scales.fixed_shape().value_or(extents{}), along, block_size)
             .has_whole_runs(32 / bit_width(matrix.type), is_transposed);
}

/// The kernels read scales of float16 as they are.
inline ir::value * as_stored(ir::value * all_scales) {
  const ir::node * maker = all_scales->producer();
  const bool widens =
      maker != nullptr && maker->is<ops::cast>() && maker->input(0)->info.type == element_type::float16;
  return widens && is_float32(all_scales->info) ? maker->input(0) : all_scales;
}

inline constexpr auto packed = attr<"algorithm"> = word<"packed">;

constexpr auto reading_codes(term auto matrix, auto... settings) {
  return amend<ops::weight_only_matmul>(y, input<"W"> = matrix, input<"scales"> = apply<as_stored>(scales),
                                        input<"zero_points"> = zeros, attr<"block_size"> = block,
                                        settings...);
}

inline constexpr auto weight_only_matmul =
    rule<"weight_only_matmul">(
        y = op<ops::fused_matmul>(x, input<"W"> = weights, packed, attr<"transB"> = transposed),
        reading_codes(codes, attr<"axis"> = axis))
        .when<has_whole_words>(codes, scales, axis, block, transposed)
        .last();

inline std::int64_t other_axis(std::int64_t along) { return 1 - to_int(normalize_axis(along, 2)); }

inline bool has_whole_words_transposed(const value_info& matrix, const value_info& all_scales,
                                       std::int64_t along, std::int64_t block_size) {
  return all_scales.rank() == 2 && has_whole_words(matrix, all_scales, other_axis(along), block_size, true);
}

/// A tied weight in blocks, whose codes and scales the product can read as they are stored.
inline constexpr auto weight_only_transposed_matmul =
    rule<"weight_only_transposed_matmul">(
        y = op<ops::fused_matmul>(
            x,
            input<"W"> = shared(dequantize_linear(transpose(c, swapped), transpose(stored_scales, swapped),
                                                  optional(transpose(stored_zeros, swapped)),
                                                  attr<"axis"> = axis, attr<"block_size"> = block)),
            packed, attr<"transB"> = lit<false>),
        reading_codes(c, attr<"axis"> = apply<other_axis>(axis), attr<"transB"> = lit<true>))
        .when<has_whole_words_transposed>(c, scales, axis, block)
        .last()
        .example(x = shaped<2, 8>, c = typed<element_type::int8, 3, 8>, b = shaped<3, 2>,
                 a = typed<element_type::int8, 3, 2>, axis = lit<0>, block = lit<4>);

inline constexpr auto weight_only_gather =
    rule<"weight_only_gather">(gather(weights, z),
                               op<ops::gather_codes>(codes, z, apply<as_stored>(scales), zeros,
                                                     attr<"axis"> = axis, attr<"block_size"> = block))
        .example(c = typed<element_type::int8, 4, 6>, b = shaped<4, 3>, a = typed<element_type::int8, 4, 3>,
                 axis = lit<1>, block = lit<2>);

/// ONNX has no Gather of int4.
constexpr auto rows_of(term auto matrix) {
  return gather(either(matrix, shared(cast(matrix, into<element_type::int8>))), z);
}

inline bool is_signed_matrix(const tensor& matrix, const tensor& all_zeros) {
  return matrix.rank() == 2 && ops::detail::signed_codes.contains(matrix.type()) &&
         (!all_zeros || all_zeros.type() == matrix.type());
}

inline bool has_blocks(std::int64_t size) { return size > 0; }

/// A lookup as `quantize --block` spells it.
inline constexpr auto gather_codes_and_scales =
    rule<"gather_codes_and_scales">(
        dequantize_linear(rows_of(c), gather(stored_scales, z), optional(rows_of(zeros = a)),
                          attr<"axis"> = lit<-1>, attr<"block_size"> = block),
        op<ops::gather_codes>(c, z, apply<as_stored>(scales), zeros, attr<"block_size"> = block))
        .when<is_signed_matrix>(c, zeros)
        .when<has_blocks>(block)
        .example(c = typed<element_type::int8, 4, 5>, b = shaped<4, 3>, a = typed<element_type::int8, 4, 3>,
                 block = lit<2>);

inline constexpr auto all =
    rules(weight_only_transposed_matmul, weight_only_matmul, weight_only_gather, gather_codes_and_scales);

}  // namespace detail::weight_only_fusions

template <>
inline constexpr auto detail::fusion_set<"weight_only"> = detail::weight_only_fusions::all;

}  // namespace graft::passes
