#pragma once

#include <graft/ir/detail/availability.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/onnx/contrib.hpp>
#include <graft/onnx/detail/activation_rounding.hpp>
#include <graft/onnx/detail/expansion.hpp>

#include <algorithm>
#include <string>

namespace graft {
namespace onnx::detail {

/// The first opset from `least` on that has all of a body, whose types are inferred.
inline int opset_for(const ir::graph& body, int least) {
  for (const ir::node& n : body.nodes()) {
    while (least < newest_opset && !ir::why_unavailable_at(n, least).empty()) ++least;
  }
  return least;
}

/// As with a rule, the node that makes the result keeps the name, and the others are named after it.
inline void name_parts(const ir::node& call) {
  const ir::graph& body = *call.bodies().back();
  for (ir::node& part : call.bodies().back()->nodes()) {
    const bool is_last = body.outputs()[0]->producer() == &part;
    if (!call.name.empty()) part.name = is_last ? call.name : text(call.name, '/', part.op().name);
  }
}

}  // namespace onnx::detail

template <class>
void inline_contrib(model& m, const node_filter& keep) {
  const auto is_due = [&](const ir::node& n) { return n.op().is(trait::contrib) && !(keep && keep(n)); };
  if (!ir::has_node(m.graph(), [](const ir::node& n) { return n.op().is(trait::contrib); })) return;

  if (onnx::detail::allows_rounded_activations(m)) onnx::detail::allow_rounded_activations(m);
  constexpr int first_with_channel_scales = 13;
  ir::infer_shapes(m.graph());
  int opset = m.opset;
  ir::for_each_node(m.graph(), [&](const ir::node& n) {
    if (is_due(n))
      opset = onnx::detail::opset_for(*n.bodies().back(), std::max(opset, first_with_channel_scales));
  });
  raise_opset(m, opset);
  ir::infer_shapes(m.graph());
  onnx::detail::edit_nodes(m.graph(), [&](ir::node& n) {
    if (!is_due(n)) return;
    onnx::detail::name_parts(n);
    onnx::detail::inline_call(n);
  });
  ir::infer_shapes(m.graph());
}

}  // namespace graft
