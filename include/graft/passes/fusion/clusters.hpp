#pragma once

#include <graft/ops/internal/fused_norm.hpp>
#include <graft/ops/internal/quantized_add.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/passes/fusion/detail/cluster_former.hpp>
#include <graft/passes/fusion/detail/per_tensor_grid.hpp>
#include <graft/rules/detail/common.hpp>

#include <cstddef>

/// What is left of elementwise work once the anchors have taken theirs goes into norms and integer additions,
/// and then into clusters.
namespace graft::passes {
namespace detail::cluster_fusion {

using namespace catalogue::detail;

inline constexpr auto y_scale = constant<"y_scale">;
inline constexpr auto y_zero = constant<"y_zero">;

inline constexpr auto norm = one_of<"norm", ops::fused_norm>;

inline constexpr auto norm_of_sum =
    rule<"fuse_add_into_norm">(norm(x + y, input<"addend"> = none),
                               amend(norm, input<"x"> = x, input<"addend"> = y))
        .when<same_shape>(x, y);

inline constexpr auto rounded_norm =
    rule<"fuse_quantize_into_norm">(
        result = quantize_linear(norm, y_scale, optional(y_zero), attr<"axis"> = axis),
        amend(norm, input<"y_scale"> = y_scale,
              input<"y_zero_point"> = apply<zero_point_or_zero>(y_zero, result)))
        .when<is_ordinary_scale>(y_scale);

inline constexpr auto x_scale = constant<"x_scale">;
inline constexpr auto x_zero = constant<"x_zero">;
inline constexpr auto z_scale = constant<"z_scale">;
inline constexpr auto z_zero = constant<"z_zero">;

inline constexpr auto sum_of_codes =
    shared(dequantize_linear(x, x_scale, optional(x_zero), attr<"axis"> = attr_value<"x_axis">)) +
    shared(dequantize_linear(z, z_scale, optional(z_zero), attr<"axis"> = attr_value<"z_axis">));

/// The operator's shape function declines any but single scales and 8-bit codes.
template <fixed_string Name, bool Relu>
constexpr auto adding_codes(term auto sum) {
  return rule<Name>(
             result = quantize_linear(sum, y_scale, optional(y_zero), attr<"axis"> = axis),
             op<ops::quantized_add>(x, x_scale, apply<zero_point_or_zero>(x_zero, x), z, z_scale,
                                    apply<zero_point_or_zero>(z_zero, z), y_scale,
                                    apply<zero_point_or_zero>(y_zero, result), attr<"relu"> = lit<Relu>))
      .template when<same_shape>(x, z)
      .example(x = typed<element_type::int8, 2, 3>, z = typed<element_type::uint8, 2, 3>, x_scale = lit<0.3>,
               z_scale = lit<0.1>, y_scale = lit<0.35>);
}

inline constexpr auto integer_add = adding_codes<"integer_add", false>(sum_of_codes);
inline constexpr auto integer_add_relu = adding_codes<"integer_add_relu", true>(relu(sum_of_codes));

inline std::size_t form_clusters(ir::graph& g, const fusion_options& options) {
  return cluster_former{g, options}.fuse();
}

inline constexpr auto clusters =
    graph_rule<"form_elementwise_clusters", form_clusters>.last()
        .example(sigmoid(x * y) * (x * y) - relu(z))
        .example(where(greater(x, y), clip(x, lit<0>, lit<6>), hard_sigmoid(-y)))
        .example(quantize_linear(relu(dequantize_linear(x, a, b) + dequantize_linear(y, a)), c, b),  //
 x = typed<element_type::int8, 2, 3>,
                 y = typed<element_type::uint8, 3>, a = lit<0.5>, b = lit<3>, c = lit<0.75>);

}  // namespace detail::cluster_fusion

template <>
inline constexpr auto detail::fusion_set<"clusters"> = [] {
  using namespace detail::cluster_fusion;
  return pattern::rules(norm_of_sum, rounded_norm, integer_add, integer_add_relu, clusters);
}();

}  // namespace graft::passes
