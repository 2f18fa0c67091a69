#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/strided_walk.hpp>
#include <graft/ops/detail/type_history.hpp>
#include <graft/ops/inference.hpp>

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace graft::ops::detail {

[[gnu::noinline]] inline void infer_broadcast(const node_inference& op) {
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

/// Walks the output in rows, with the first `count` inputs broadcast to it as the sources.
[[gnu::noinline]] inline void for_each_broadcast_row(const node_call& op, std::size_t count,
                                                     function_ref<void(const row&)> visit) {
  const extents shape = op.output_shape();
  const auto strides = [&](std::size_t i) {
    return broadcast_strides(i < count ? op.shape(i) : extents{}, shape.size());
  };
  for_each_row(shape, {strides(0), strides(1), strides(2)}, visit);
}

/// Writes `f(a, b)` for the broadcast pairs of two inputs.
template <class A, class B, class F>
void map_pairs(const node_call& op, F f) {
  const std::span<const A> a = op.read<A>(0);
  const std::span<const B> b = op.read<B>(1);
  const auto out = op.write<decltype(f(A{}, B{}))>();
  for_each_broadcast_row(op, 2, [&](const row r) {
    for (std::size_t i = 0; i < r.size; ++i) out[r.first + i] = f(a[r.at(0, i)], b[r.at(1, i)]);
  });
}

/// Writes `f(x)` for each element of input 0.
template <class T, class F>
void map_each(const node_call& op, F f) {
  const std::span<const T> x = op.read<T>(0);
  const auto y = op.write<decltype(f(T{}))>();
  for (std::size_t i = 0; i < x.size(); ++i) y[i] = f(x[i]);
}

/// One compiled loop for all the functions that are too rare to deserve their own.
[[gnu::noinline]] inline void map_doubles(const node_call& op, function_ref<double(double)> f) {
  map_each<double>(op, f);
}

/// The signature of a function of one tensor.
constexpr auto function_of(std::string_view name, type_variable type, std::string_view input = "X",
                           std::string_view output = "Y") {
  return standard(name)
      .inputs(port(input, "T"))
      .outputs(port(output, "T"))
      .types(type)
      .traits(trait::elementwise);
}

/// Base of an operator whose output has the shape of its first input.
struct shape_preserving {
  [[gnu::noinline]] static void infer(const node_inference& op) { op.output().shape = op.shape(0); }
};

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
    shape_preserving::infer(op);
    if constexpr (requires { Op::follow(dim{}); }) {
      follow_elementwise(op, [](std::span<const dim> d) { return Op::follow(d[0]); });
    }
  }

  template <class T>
  static void compute(const node_call& op) {
    map_each<T>(op, [](T x) { return Op::apply(x); });
  }
};

/// Like `unary`, for a rare function: it computes in double alone.
template <class Op>
struct rare_unary : shape_preserving {
  static void compute(const node_call& op) {
    map_doubles(op, [](double x) { return Op::apply(x); });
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
