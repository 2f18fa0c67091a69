#pragma once

#include <graft/lower/fusion/detail/single_grid.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/detail/head_view.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace graft::lower::detail {

/// Follows an operand of attention back through the nodes that the kernel can do as it reads. Exporters put
/// those in any order, which is why this is no pattern. A node that has other readers just stays for them.
class head_trace {
 public:
  struct wishes {
    bool factor = false;  ///< To pass multiplications by a number.
    bool grid = false;    ///< To pass a DequantizeLinear, and its QuantizeLinear.
  };

  ir::value* source;
  ops::detail::head_view view;
  float factor = 1;
  std::optional<single_grid> grid;

  /// The operand's rank must be known.
  head_trace(ir::value& operand, wishes wanted)
      : source{&operand}, view{.order = ops::detail::first_integers(operand.info.shape->size())} {
    while (source->producer() != nullptr && step_back(*source->producer(), wanted)) {
    }
  }

 private:
  bool step_back(const ir::node& n, wishes wanted) {
    if (n.inputs().empty() || n.input(0) == nullptr || !n.input(0)->info.shape) return false;
    if (n.is<ops::transpose>()) return view.heads == 0 && pass_transpose(n);
    if (n.is<ops::reshape>()) return view.heads == 0 && pass_reshape(n);
    if (n.is<ops::split>()) return view.heads > 0 && pass_split(n);
    if (n.is<ops::mul>() || n.is<ops::div>()) return wanted.factor && !grid && pass_factor(n);
    if (n.is<ops::dequantize_linear>())
      return wanted.grid && !grid && (grid = single_grid_of(n)) && go_to(n.input(0));
    return n.is<ops::quantize_linear>() && grid && single_grid_of(n) == grid && go_to(n.input(0));
  }

  bool go_to(ir::value* earlier) {
    source = earlier;
    return true;
  }

  bool pass_transpose(const ir::node& n) {
    const ints perm = ops::transpose::order(n.attribute<ops::transpose, "perm">(), view.order.size());
    for (std::int64_t& axis : view.order) axis = perm[to_size(axis)];
    return go_to(n.input(0));
  }

  /// One that cuts the last axis in two, and nothing more.
  bool pass_reshape(const ir::node& n) {
    const std::span<const dim> from = *n.input(0)->info.shape;
    const std::span<const dim> to = *source->info.shape;
    if (from.empty() || to.size() != from.size() + 1 ||
        !same(from.first(from.size() - 1), to.first(from.size() - 1)))
      return false;
    const std::optional<extents> cut = to_extents(to.last(2));
    if (!cut || element_count(*cut) == 0 || !same(from.back(), element_count(*cut))) return false;
    view.heads = cut->front();
    view.size = cut->back();
    return go_to(n.input(0));
  }

  bool pass_split(const ir::node& n) {
    const std::size_t rank = n.input(0)->info.shape->size();
    if (normalize_axis(n.attribute<ops::split, "axis">(), rank) + 1 != rank) return false;
    dim before = 0;
    for (std::size_t i = 0; i < source->index(); ++i) before = before + n.output(i).info.shape->back();
    if (!before.is_number()) return false;
    view.first += before.number();
    return go_to(n.input(0));
  }

  /// Which input is a single constant that adds no axis.
  static std::optional<std::size_t> constant_side(const ir::node& n) {
    for (std::size_t side = n.is<ops::div>() ? 1 : 0; side < 2; ++side) {
      const tensor& t = n.input(side)->constant();
      const std::optional<symbolic_shape>& other = n.input(1 - side)->info.shape;
      if (t && t.size() == 1 && other && t.rank() <= other->size()) return side;
    }
    return std::nullopt;
  }

  bool pass_factor(const ir::node& n) {
    const std::optional<std::size_t> side = constant_side(n);
    const float number = side ? n.input(*side)->constant().item<float>() : 0;
    if (!(std::abs(number) >= 1e-4F && std::abs(number) <= 1e4F)) return false;
    factor = n.is<ops::div>() ? factor / number : factor * number;
    return go_to(n.input(1 - *side));
  }
};

}  // namespace graft::lower::detail
