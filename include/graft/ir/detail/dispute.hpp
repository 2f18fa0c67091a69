#pragma once

#include <graft/ir/graph.hpp>

#include <optional>
#include <string>
#include <vector>

namespace graft::ir {

/// What ONNX and ONNX Runtime disagree on in a node, at any opset, by what is known of its operands.
[[gnu::noinline]] inline std::optional<dispute> dispute_of(const node& n) {
  if (n.op().disputed == nullptr) return std::nullopt;
  std::vector<const value_info*> inputs;
  for (const value* input : n.inputs()) inputs.push_back(input != nullptr ? &input->info : nullptr);
  try {
    return n.op().disputed({n.attributes, inputs, {}, n.output_count(), graft::detail::no_bodies});
  } catch (const error&) {  // Nobody runs such a node, and its shape function says why.
    return std::nullopt;
  }
}

/// Why no rule may take or make this node in a model of this opset; empty if one may. A graph that is being
/// compiled never meets ONNX Runtime.
inline std::string why_not_rewritable(const node& n, int opset) {
  const std::optional<dispute> found = opset != internal_opset ? dispute_of(n) : std::nullopt;
  return found ? text("ONNX and ONNX Runtime disagree on ", found->subject) : "";
}

/// Takes out of a node's inferred `results` whatever holds under only one reading.
inline void forget_disputed(const node& n, std::vector<value_info>& results) {
  const std::optional<dispute> found = dispute_of(n);
  if (!found) return;
  for (value_info& result : results) {
    result.contents.reset();
    if (!found->agreed_axes) result.shape.reset();
    for (std::size_t axis = found->agreed_axes.value_or(0); result.shape && axis < result.shape->size();
         ++axis)
      (*result.shape)[axis] = {};
  }
}

}  // namespace graft::ir
