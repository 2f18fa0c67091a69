#pragma once

#include <graft/ops/detail/elementwise.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

// The loops of the Reduce operators, compiled once for each type that kernels compute in.
namespace graft::ops::detail {

enum class fold_kind : std::uint8_t { sum, magnitudes, squares, product, least, greatest };

/// Floats accumulate in double.
template <class T>
using accumulator = std::conditional_t<std::is_floating_point_v<T>, double, T>;

/// What a reduction of no elements of `type` gives.
template <class A>
A fold_identity(fold_kind kind, element_type type) {
  if (kind != fold_kind::least && kind != fold_kind::greatest) return kind == fold_kind::product ? 1 : 0;
  if constexpr (std::is_floating_point_v<A>) {
    return kind == fold_kind::least ? std::numeric_limits<A>::infinity()
                                    : -std::numeric_limits<A>::infinity();
  } else {
    const bool has_sign = types::signed_integers.contains(type);
    const std::uint64_t highest = ~std::uint64_t{0} >> (64 - bit_width(type) + (has_sign ? 1 : 0));
    return static_cast<A>(kind == fold_kind::least ? highest : has_sign ? ~highest : 0);
  }
}

template <class T, class A, class F>
void fold_row(const T* x, A* totals, const row& r, F f) {
  A* total = totals + r.offsets[0];
  if (r.steps[0] != 0) {
    for (std::size_t i = 0; i < r.size; ++i, total += r.steps[0])
      *total = static_cast<A>(f(*total, A{x[r.first + i]}));
    return;
  }
  A running = *total;
  for (std::size_t i = 0; i < r.size; ++i) running = static_cast<A>(f(running, A{x[r.first + i]}));
  *total = running;
}

/// Folds input 0 into the output, and returns that. `kept` is the input's shape with 1 for each reduced axis.
template <class T>
[[gnu::noinline]] std::span<accumulator<T>> fold_axes(const node_call& op, const extents& kept,
                                                      fold_kind kind) {
  using A = accumulator<T>;
  const std::span<A> totals = op.write<A>();
  std::fill(totals.begin(), totals.end(), fold_identity<A>(kind, op.output_type()));
  const std::span<const T> x = op.read<T>(0);
  if (x.empty()) return totals;
  for_each_row(op.shape(0), {broadcast_strides(kept, kept.size())}, [&](const row& r) {
    const auto fold = [&](auto f) { fold_row(x.data(), totals.data(), r, f); };
    switch (kind) {
      case fold_kind::sum: return fold([](A a, A b) { return wrapping(a) + wrapping(b); });
      case fold_kind::magnitudes:
        return fold([](A a, A b) { return wrapping(a) + (b > 0 ? wrapping(b) : -wrapping(b)); });
      case fold_kind::squares: return fold([](A a, A b) { return wrapping(a) + wrapping(b) * wrapping(b); });
      case fold_kind::product: return fold([](A a, A b) { return wrapping(a) * wrapping(b); });
      case fold_kind::least: return fold([](A a, A b) { return b < a || is_nan(b) ? b : a; });
      case fold_kind::greatest: return fold([](A a, A b) { return b > a || is_nan(b) ? b : a; });
    }
  });
  return totals;
}

}  // namespace graft::ops::detail
