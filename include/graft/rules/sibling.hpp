#pragma once

#include <graft/ops/convolution.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/rules/detail/common.hpp>

#include <optional>

namespace graft::catalogue {
namespace detail {

// Layers that read one input become one wider layer and a Split. Three are a node fewer at least; two are
// not, and often part a layer from the activation that a runtime would fuse with it, so those rules are
// opt-in.

inline constexpr auto w1 = constant<"w1">;
inline constexpr auto w2 = constant<"w2">;
inline constexpr auto w3 = constant<"w3">;
inline constexpr auto b1 = constant<"b1">;
inline constexpr auto b2 = constant<"b2">;
inline constexpr auto b3 = constant<"b3">;

template <std::int64_t Axis>
constexpr auto joined(term auto... parts) {
  return concat(parts..., attr<"axis"> = lit<Axis>);
}

/// Each weight's extent along `Axis`. Declines unless all have the rank that makes that the output axis.
template <std::size_t Axis, class... Tensors>
std::optional<ints> widths(const Tensors&... weights) {
  return ((Axis == 0 || weights.rank() == 2) && ...) ? std::optional{ints{weights.shape().at(Axis)...}}
                                                     : std::nullopt;
}

inline constexpr auto two_heights = apply<widths<0, tensor, tensor>>(w1, w2);
inline constexpr auto three_heights = apply<widths<0, tensor, tensor, tensor>>(w1, w2, w3);
inline constexpr auto two_widths = apply<widths<1, tensor, tensor>>(w1, w2);
inline constexpr auto three_widths = apply<widths<1, tensor, tensor, tensor>>(w1, w2, w3);

inline std::optional<std::int64_t> last_axis(const value_info& v) {
  return v.shape ? std::optional{to_int(v.shape->size()) - 1} : std::nullopt;
}
inline bool is_row_of(const tensor& bias, const tensor& weights) {
  return weights.rank() == 2 && bias.shape() == extents{weights.shape()[1]};
}

inline constexpr auto columns = attr<"axis"> = apply<last_axis>(x);

/// The query, key and value of attention.
inline constexpr auto merge_three_linears =
    rule<"merge_three_linears">(
        outputs(matmul(x, w1) + b1, matmul(x, w2) + b2, matmul(x, w3) + b3),
        split(matmul(x, joined<1>(w1, w2, w3)) + joined<0>(b1, b2, b3), three_widths, columns))
        .when<is_row_of>(b1, w1)
        .when<is_row_of>(b2, w2)
        .when<is_row_of>(b3, w3)
        .approximate()
        .last()
        .example(x = shaped<2, 5, 3>, w1 = shaped<3, 2>, w2 = shaped<3, 4>, w3 = shaped<3, 1>, b1 = shaped<2>,
                 b2 = shaped<4>, b3 = shaped<1>);

/// A bias is about to make this a case for `merge_three_linears`, or to become part of a Gemm.
inline bool none_biased(const ir::value& u, const ir::value& v, const ir::value& t) {
  const auto is_biased = [](const ir::value& product) {
    return product.uses().size() == 1 && product.uses()[0].user->is<ops::add>();
  };
  return !(is_biased(u) && is_biased(v) && is_biased(t));
}

inline constexpr auto merge_three_matmuls =
    rule<"merge_three_matmuls">(outputs(y = matmul(x, w1), z = matmul(x, w2), result = matmul(x, w3)),
                                split(matmul(x, joined<1>(w1, w2, w3)), three_widths, columns))
        .when<none_biased>(y, z, result)
        .approximate()
        .last();

inline constexpr auto merge_two_matmuls =
    rule<"merge_two_matmuls">(outputs(matmul(x, w1), matmul(x, w2)),
                              split(matmul(x, joined<1>(w1, w2)), two_widths, columns))
        .approximate()
        .last()
        .opt_in();

inline tensor bias_or_zeros(const tensor& bias, const tensor& weights) {
  return bias ? bias : tensor::list(floats(to_size(weights.shape().at(0)))).converted(weights.type());
}

constexpr auto ungrouped_conv(term auto weights, term auto bias) {
  return conv(x, weights, optional(bias), attr<"group"> = lit<1>, others);
}
constexpr auto full(term auto bias, term auto weights) { return apply<bias_or_zeros>(bias, weights); }

inline constexpr auto merge_three_convs =
    rule<"merge_three_convs">(
        outputs(ungrouped_conv(w1, b1), ungrouped_conv(w2, b2), ungrouped_conv(w3, b3)),
        split(conv(x, joined<0>(w1, w2, w3), joined<0>(full(b1, w1), full(b2, w2), full(b3, w3)), others),
              three_heights, attr<"axis"> = lit<1>))
        .approximate()
        .last();

inline constexpr auto merge_two_convs =
    rule<"merge_two_convs">(outputs(ungrouped_conv(w1, b1), ungrouped_conv(w2, b2)),
                            split(conv(x, joined<0>(w1, w2), joined<0>(full(b1, w1), full(b2, w2)), others),
                                  two_heights, attr<"axis"> = lit<1>))
        .approximate()
        .last()
        .opt_in();

inline constexpr auto sibling_rules =
    rules(merge_three_linears, merge_three_matmuls, merge_two_matmuls, merge_three_convs, merge_two_convs);

}  // namespace detail

using detail::sibling_rules;

}  // namespace graft::catalogue
