#pragma once

#include <graft/ops/activation.hpp>
#include <graft/ops/math.hpp>
#include <graft/rules/detail/common.hpp>

#include <numbers>

namespace graft::catalogue {
namespace detail {

// These fire only at an opset that has the operator, which the driver sees to.

/// x·gate/2, grouped in any way.
constexpr auto half_gated(term auto gate) {
  return either((x * gate) * lit<0.5>, (x * lit<0.5>)*gate, x * (gate * lit<0.5>));
}

/// GELU(x) = x·(1 + erf(x/√2))/2
inline constexpr auto recognize_gelu =
    rule<"recognize_gelu">(
        half_gated(erf(either(x / about<std::numbers::sqrt2>, x * about<1 / std::numbers::sqrt2>)) + lit<1>),
        gelu(x))
        .when<is_float32>(x)
        .approximate();

/// GELU(x) ≈ x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2
inline constexpr auto recognize_tanh_gelu =
    rule<"recognize_tanh_gelu">(half_gated(tanh((x + either(pow(x, lit<3>), (x * x) * x) *
                                                         about<0.044715>)*about<0.7978845608028654>) +
                                           lit<1>),
                                gelu(x, attr<"approximate"> = word<"tanh">))
        .when<is_float32>(x)
        .approximate();

inline constexpr auto relu6_of_shifted = clip(x + lit<3>, lit<0>, lit<6>);
constexpr auto sixth_of(term auto v) { return either(v / lit<6>, v * about<1.0 / 6>); }

/// HardSwish(x) = x·clip(x + 3, 0, 6)/6
inline constexpr auto recognize_hard_swish =
    rule<"recognize_hard_swish">(
        either(x * hard_sigmoid(x, attr<"alpha"> = about<1.0 / 6>, attr<"beta"> = lit<0.5>),
               sixth_of(x * relu6_of_shifted), x * sixth_of(relu6_of_shifted)),
        hard_swish(x))
        .when<is_float32>(x)
        .approximate();

inline constexpr auto activation_rules = rules(recognize_gelu, recognize_tanh_gelu, recognize_hard_swish);

}  // namespace detail

using detail::activation_rules;

}  // namespace graft::catalogue
