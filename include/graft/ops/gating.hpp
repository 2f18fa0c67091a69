#pragma once

#include <graft/ops/activation.hpp>
#include <graft/ops/detail/shape_checks.hpp>

#include <string>
#include <string_view>

// Gated linear units: an activation of `A`, times `B`.
namespace graft::ops {
namespace detail {

/// Not `trait::elementwise`, which would let rules make the operands broadcast.
constexpr auto gated_unit(std::string_view name) {
  return standard(name)
      .inputs(port("A", "T"), port("B", "T"))
      .outputs(port("Y", "T"))
      .types(type_variable("T", types::floats));
}

inline void infer_gated_unit(const node_inference& op) {
  expect_shape(op, 1, op.shape(0));
  op.output().shape = op.shape(0);
}

}  // namespace detail

struct swiglu {
  static constexpr auto signature =
      detail::gated_unit("SwiGLU").since(28).attributes(attribute<float>("alpha", 1));

  static void infer(const node_inference& op) { detail::infer_gated_unit(op); }

  template <class T>
  static void compute(call<swiglu> op) {
    detail::map_pairs<T, T>(
        op, [alpha = T{op[attr<"alpha">]}](T a, T b) { return a * sigmoid::apply(alpha * a) * b; });
  }
};

struct geglu {
  static constexpr auto signature = detail::gated_unit("GeGLU").since(29).attributes(
      attribute<std::string>("approximate", "none").among("none|tanh"));

  static void infer(inference<geglu> op) { detail::infer_gated_unit(op); }

  template <class T>
  static void compute(call<geglu> op) {
    detail::map_pairs<T, T>(
        op, [exact = op[attr<"approximate">] == "none"](T a, T b) { return gelu::apply(a, exact) * b; });
  }
};

using gating_family = family<swiglu, geglu>;

}  // namespace graft::ops
