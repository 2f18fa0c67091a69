#pragma once

#include <graft/ops/conversion.hpp>
#include <graft/ops/integer_products.hpp>
#include <graft/ops/internal/fused_products.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/rules/detail/common.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// A convolution or a product of two dequantized operands sums their codes instead. Its bias stays a float, so
// whatever scale that was stored with is right. The epilogue comes later, from the same rules as for floats.
namespace graft::passes {
namespace detail::integer_fusions {

using namespace catalogue::detail;

/// So many products of two codes add up without overflow in 32 bits.
inline constexpr std::size_t longest_sum = 1U << 15U;

inline constexpr auto x_scale = value<"x_scale">;
inline constexpr auto x_zero = value<"x_zero">;
inline constexpr auto codes = value<"codes">;
inline constexpr auto w_scale = value<"w_scale">;
inline constexpr auto w_zero = value<"w_zero">;
inline constexpr auto algorithm = attr_value<"algorithm">;

inline constexpr auto data =
    shared(dequantize_linear(x, x_scale, optional(x_zero), attr<"axis"> = attr_value<"unused">));
inline constexpr auto weights =
    shared(dequantize_linear(codes, w_scale, optional(w_zero), attr<"axis"> = axis));

/// Whether the weights have one scale, or one for each output channel, and sums of them are short enough.
inline bool can_sum(const value_info& all, const value_info& scale, std::int64_t scale_axis,
                    std::size_t output_axis) {
  const std::optional<extents> shape = all.fixed_shape();
  return shape && element_count(*shape) <= longest_sum * to_size((*shape)[output_axis]) &&
         (is_single(scale) || normalize_axis(scale_axis, shape->size()) == output_axis);
}

/// The operator's shape function checks the types.
template <class Op>
constexpr auto on_codes(auto... settings) {
  return amend<Op>(y, input<"X"> = x, input<"x_scale"> = x_scale, input<"x_zero_point"> = x_zero,
                   input<"W"> = codes, input<"w_scale"> = w_scale, input<"w_zero_point"> = w_zero,
                   settings...);
}

/// A patch of 4 x 4 takes as long as 5 pixels do otherwise, and the transform of the filters as long as 10.
inline bool pays_to_transform(const value_info& filters, const value_info& output, std::string_view method) {
  constexpr std::int64_t least_channels = 16;
  const std::optional<extents> shape = filters.fixed_shape();
  if (!shape || output.rank() != 4 || std::min((*shape)[0], (*shape)[1]) < least_channels) return false;
  const std::optional<extents> image = to_extents(std::span{*output.shape}.subspan(1, 2));
  if (!image) return method.starts_with("winograd");
  return 5 * ceil_divide((*image)[0], 4) * ceil_divide((*image)[1], 4) + 10 < (*image)[0] * (*image)[1];
}

inline std::string untransformed(std::string_view method) {
  return std::string{method.starts_with("winograd") || method == "sequence" ? "gemm" : method};
}

template <fixed_string Name>
constexpr auto conv_of_codes(auto method) {
  return rule<Name>(y = op<ops::fused_conv>(data, weights, rest, attr<"algorithm"> = algorithm),
                    on_codes<ops::quantized_conv>(attr<"algorithm"> = method))
      .template when<is_single>(x_scale)
      .template when<can_sum>(codes, w_scale, axis, lit<0>);
}

inline constexpr auto integer_winograd_conv =
    conv_of_codes<"integer_winograd_conv">(word<"winograd_4">)
        .when<pays_to_transform>(codes, y, algorithm)
        .example(x = typed<element_type::uint8, 1, 10, 10, 16>,
                 codes = typed<element_type::int8, 16, 16, 3, 3>, x_scale = lit<0.1>, w_scale = lit<0.01>);

inline constexpr auto integer_conv = conv_of_codes<"integer_conv">(apply<untransformed>(algorithm));

inline bool can_sum_columns(const value_info& all, const value_info& scale, std::int64_t scale_axis,
                            bool transposed) {
  return can_sum(all, scale, scale_axis, transposed ? 0 : 1);
}

inline constexpr auto transposed = attr_value<"transposed">;

inline constexpr auto integer_matmul =
    rule<"integer_matmul">(y = op<ops::fused_matmul>(data, weights, rest, attr<"algorithm"> = word<"packed">,
                                                     attr<"transB"> = transposed),
                           on_codes<ops::quantized_matmul>())
        .when<is_single>(x_scale)
        .when<can_sum_columns>(codes, w_scale, axis, transposed);

inline bool is_single_or_omitted(const ir::value * v) { return v == nullptr || is_single(v->info); }
inline bool is_list_or_omitted(const ir::value * v) {
  return v == nullptr || v->info.rank().value_or(2) <= 1;
}

inline bool can_sum_matrix(const value_info& all, const value_info& scale) {
  return is_matrix(all) && scale.rank().value_or(2) <= 1 && can_sum(all, scale, 1, 1);
}

/// Dynamic quantization, where the one scale is the product of both operands' scales.
inline constexpr auto scaled_matmul_integer =
    rule<"scaled_matmul_integer">(
        cast(op<ops::matmul_integer>(x, codes, optional(x_zero), optional(w_zero)),
             into<element_type::float32>) *
            w_scale,
        op<ops::quantized_matmul>(x, codes, input<"x_zero_point"> = x_zero, input<"w_scale"> = w_scale,
                                  input<"w_zero_point"> = w_zero, attr<"algorithm"> = word<"packed">))
        .when<is_single_or_omitted>(x_zero)
        .when<is_list_or_omitted>(w_zero)
        .when<can_sum_matrix>(codes, w_scale)
        .approximate()
        .example(x = typed<element_type::uint8, 2, 4>, x_zero = typed<element_type::uint8>,
                 codes = typed<element_type::int8, 4, 3>, w_zero = typed<element_type::int8, 3>,
                 w_scale = shaped<3>);

}  // namespace detail::integer_fusions

template <>
inline constexpr auto detail::fusion_set<"integer_products"> =
    pattern::rules(detail::integer_fusions::integer_winograd_conv, detail::integer_fusions::integer_conv,
                   detail::integer_fusions::integer_matmul, detail::integer_fusions::scaled_matmul_integer);

}  // namespace graft::passes
