#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ir/detail/dispute.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/pooling.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace graft::quant::detail {

/// In ceil mode, ONNX Runtime's integer AveragePool counts what a window reaches past the padding, and its
/// float one does not. They agree if no padding is counted, so whatever is to be counted becomes a Pad.
inline void make_pool_plain(ir::node& pool) {
  using op = ops::average_pool;
  const ops::detail::sliding_window window = ops::detail::window_of<op>(pool.attributes);
  const std::vector<ops::detail::window_axis> axes = window.axes(pool.attribute<op, "kernel_shape">());
  const std::size_t rank = axes.size() + 2;
  ints pads(2 * rank);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    // A window would then start in what was padding, where none did.
    if (axes[i].after > std::max<std::int64_t>(axes[i].span() - axes[i].stride, 0)) return;
    pads[i + 2] = axes[i].before;
    pads[rank + i + 2] = axes[i].after;
  }
  if (pads != ints(pads.size())) {
    ir::builder before{pool};
    pool.set_input(0, before.add<ops::pad>({pool.input(0), before.constant(tensor::list(pads))}));
  }
  pool.attributes[attribute_index<op, "pads">] = {};
  pool.attributes[attribute_index<op, "count_include_pad">] = {};
}

inline void make_pools_plain(ir::graph& main) {
  using op = ops::average_pool;
  for (ir::node& n : main.nodes()) {
    if (!n.is<op>() || !n.attribute<op, "ceil_mode">() || !n.attribute<op, "count_include_pad">()) continue;
    const std::optional<symbolic_shape>& image = n.input(0)->info.shape;
    if (!image || !n.output().info.shape || ops::detail::window_of<op>(n.attributes).pads_to_same()) continue;
    if (ir::dispute_of(n) || !to_extents(std::span{*image}.subspan(2))) make_pool_plain(n);
  }
}

}  // namespace graft::quant::detail
