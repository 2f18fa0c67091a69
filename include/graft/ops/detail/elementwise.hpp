#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/strided_walk.hpp>
#include <graft/ops/inference.hpp>

#include <optional>
#include <span>
#include <vector>

namespace graft::ops::detail {

inline void infer_broadcast(const node_inference& op) {
  symbolic_shape shape = op.shape(0);
  for (std::size_t i = 1; i < op.input_count(); ++i) shape = broadcast(shape, op.shape(i));
  op.output().shape = std::move(shape);
}

/// Follows shape arithmetic through an elementwise operator: `combine` gets one dim from each input.
[[gnu::noinline]] inline void follow_elementwise(const node_inference& op,
                                                 function_ref<dim(std::span<const dim>)> combine) {
  // Narrower integers wrap around, which dims do not.
  if (!(types::indices | types::boolean).contains(op.output().type)) return;
  std::optional<std::vector<dim>> result = op.output().followed();
  if (!result) return;
  std::vector<std::vector<dim>> inputs;
  for (std::size_t i = 0; i < op.input_count(); ++i) {
    std::optional<std::vector<dim>> input = op.input(i).followed();
    if (!input || (input->size() != 1 && input->size() != result->size())) return;
    inputs.push_back(*std::move(input));
  }
  std::vector<dim> operands(inputs.size());
  for (std::size_t e = 0; e < result->size(); ++e) {
    for (std::size_t i = 0; i < inputs.size(); ++i) operands[i] = inputs[i][inputs[i].size() == 1 ? 0 : e];
    dim& d = (*result)[e] = combine(operands);
    if (op.output().type == element_type::int32 && d.is_number()) d = static_cast<std::int32_t>(d.number());
  }
  op.output().contents = std::move(result);
}

/// Writes `f(a, b)` for the broadcast pairs of two inputs.
template <class A, class B, class F>
void map_pairs(const node_call& op, F f) {
  const std::span<const A> a = op.read<A>(0);
  const std::span<const B> b = op.read<B>(1);
  const auto out = op.write<decltype(f(A{}, B{}))>();
  const extents shape = op.output_shape();
  for_each_row(shape,
               {broadcast_strides(op.shape(0), shape.size()), broadcast_strides(op.shape(1), shape.size())},
               [&](const row& r) {
                 for (std::size_t i = 0; i < r.size; ++i) out[r.first + i] = f(a[r.at(0, i)], b[r.at(1, i)]);
               });
}

/// Base of an operator that is `Op::apply(a, b)` under broadcasting. An `Op::follow(dim, dim)`, if there is
/// one, carries shape arithmetic through it.
template <class Op>
struct binary {
  static void infer(const node_inference& op) {
    infer_broadcast(op);
    if constexpr (requires { Op::follow(dim{}, dim{}); }) {
      follow_elementwise(op, [](std::span<const dim> d) { return Op::follow(d[0], d[1]); });
    }
  }

  template <class T>
  static void compute(const node_call& op) {
    map_pairs<T, T>(op, [](T a, T b) { return Op::apply(a, b); });
  }
};

/// Base of an operator that is `Op::apply(x)` on each element.
template <class Op>
struct unary {
  static void infer(const node_inference& op) {
    op.output().shape = op.shape(0);
    if constexpr (requires { Op::follow(dim{}); }) {
      follow_elementwise(op, [](std::span<const dim> d) { return Op::follow(d[0]); });
    }
  }

  template <class T>
  static void compute(const node_call& op) {
    const std::span<const T> x = op.read<T>(0);
    const auto y = op.write<decltype(Op::apply(T{}))>();
    for (std::size_t i = 0; i < x.size(); ++i) y[i] = Op::apply(x[i]);
  }
};

/// Integers as unsigned, so that an overflow wraps around instead of being undefined.
template <class T>
constexpr auto wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::uint64_t>(x);
  } else {
    return x;
  }
}

}  // namespace graft::ops::detail
