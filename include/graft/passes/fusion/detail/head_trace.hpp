#pragma once

#include <graft/ops/arithmetic.hpp>
#include <graft/ops/detail/head_view.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/passes/fusion/detail/per_tensor_grid.hpp>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace graft::passes::detail {

/// What the attention kernel makes of the nodes in front of an operand, which it does as it reads.
class head_trace {
 public:
  ops::detail::head_view view;
  float factor = 1;
  std::optional<per_tensor_grid> grid;

  /// `path` has the results of those nodes, from the operand backwards. Nothing if the kernel cannot do them.
  static std::optional<head_trace> of(std::span<ir::value * const> path, const value_info& operand) {
    if (!operand.shape) return std::nullopt;
    head_trace traced;
    traced.view.order = ops::detail::first_integers(operand.shape->size());
    for (const ir::value * step : path) {
      if (!traced.pass(*step)) return std::nullopt;
    }
    return traced;
  }

 private:
  bool pass(const ir::value& step) {
    const ir::node& n = *step.producer();
    if (!n.input(0)->info.shape) return false;
    if (n.is<ops::transpose>()) return view.heads == 0 && pass_transpose(n);
    if (n.is<ops::reshape>()) return view.heads == 0 && pass_reshape(n);
    if (n.is<ops::split>()) return view.heads > 0 && pass_split(n, step.index());
    if (n.is<ops::dequantize_linear>()) return !grid && (grid = per_tensor_grid_of(n));
    if (n.is<ops::quantize_linear>()) return grid && per_tensor_grid_of(n) == grid;
    return !grid && pass_factor(n);
  }

  bool pass_transpose(const ir::node& n) {
    const ints perm = ops::transpose::order(n.attribute<ops::transpose, "perm">(), view.order.size());
    for (std::int64_t& axis : view.order) axis = perm[to_size(axis)];
    return true;
  }

  /// One that cuts the last axis in two, and nothing more.
  bool pass_reshape(const ir::node& n) {
    const std::span<const dim> from = *n.input(0)->info.shape;
    const std::span<const dim> to = *n.output().info.shape;
    if (from.empty() || to.size() != from.size() + 1 ||
        !same(from.first(from.size() - 1), to.first(from.size() - 1)))
      return false;
    const std::optional<extents> cut = to_extents(to.last(2));
    if (!cut || element_count(*cut) == 0 || !same(from.back(), element_count(*cut))) return false;
    view.heads = cut->front();
    view.size = cut->back();
    return true;
  }

  bool pass_split(const ir::node& n, std::size_t part) {
    const std::size_t rank = n.input(0)->info.shape->size();
    if (normalize_axis(n.attribute<ops::split, "axis">(), rank) + 1 != rank) return false;
    dim before = 0;
    for (std::size_t i = 0; i < part; ++i) before = before + n.output(i).info.shape->back();
    if (!before.is_number()) return false;
    view.first += before.number();
    return true;
  }

  /// A single constant that adds no axis.
  bool pass_factor(const ir::node& n) {
    const std::size_t side = n.is<ops::mul>() && n.input(0)->constant() ? 0 : 1;
    const tensor& t = n.input(side)->constant();
    const float number =
        t && t.size() == 1 && t.rank() <= n.input(1 - side)->info.rank() ? t.item<float>() : 0;
    factor = n.is<ops::div>() ? factor / number : factor * number;
    return std::abs(number) >= 1e-4F && std::abs(number) <= 1e4F;
  }
};

/// The results of a chain's steps, from the reader backwards.
using path = std::span<ir::value * const>;

inline bool is_readable(path steps) { return head_trace::of(steps, steps[0]->info).has_value(); }

inline head_trace traced(path steps, const value_info& source) {
  const std::optional<head_trace> trace = head_trace::of(steps, steps.empty() ? source : steps[0]->info);
  if (!trace) fail("the rank of an operand is unknown");
  return *trace;
}

inline ints view_of(path steps, const value_info& source) { return traced(steps, source).view.spelled(); }

}  // namespace graft::passes::detail
