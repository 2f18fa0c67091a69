#pragma once

#include <graft/ops/normalization.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/rules/detail/common.hpp>

/// Operators that are faster as the plain arithmetic that a cluster can hold.
namespace graft::passes {
namespace detail::elementwise_variants {

using namespace catalogue::detail;

inline constexpr auto square = rule<"pow_as_square">(pow(x32, lit<2>), x * x);
inline constexpr auto cube = rule<"pow_as_cube">(pow(x32, lit<3>), x * x * x).approximate();
inline constexpr auto first_power = rule<"pow_as_identity">(pow(x32, lit<1>), x);
inline constexpr auto inverse = rule<"pow_as_reciprocal">(pow(x32, lit<-1>), reciprocal(x)).approximate();

inline constexpr auto mean = constant<"mean">;
inline constexpr auto variance = constant<"variance">;
inline constexpr auto epsilon = attr_value<"epsilon">;

/// A list with an entry for each channel, shaped to broadcast along axis 1.
inline tensor by_channel(const tensor& list, const value_info& image) {
  extents shape(image.rank().value_or(0), 1);
  require(shape.size() >= 2, "the channels are not on an axis of their own");
  shape.pop_back();
  shape[0] = to_int(list.size());
  return list.reshaped(shape);
}

constexpr auto channels(term auto list) { return apply<by_channel>(list, x); }

/// One that no convolution took in.
inline constexpr auto batch_norm =
    rule<"batch_norm_as_arithmetic">(
        batch_normalization(x32, w, b, mean, variance, attr<"epsilon"> = epsilon,
                            attr<"momentum"> = attr_value<"momentum">),
        (x - channels(mean)) * channels(w / sqrt(variance + epsilon)) + channels(b))

        .approximate();

}  // namespace detail::elementwise_variants

template <>
inline constexpr auto detail::variant_set<"elementwise"> = [] {
  using namespace detail::elementwise_variants;
  return pattern::variants(square, cube, first_power, inverse, batch_norm);
}();

}  // namespace graft::passes
