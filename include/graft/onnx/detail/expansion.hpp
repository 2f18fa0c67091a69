#pragma once

#include <graft/ir/detail/copy.hpp>
#include <graft/ir/detail/supersede.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/onnx/detail/late_features.hpp>
#include <graft/onnx/detail/opset_disputes.hpp>
#include <graft/onnx/opset.hpp>
#include <graft/ops/standard.hpp>

#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

// The conversions that take more than one node, and so edit the graph.
namespace graft::onnx::detail {

/// Softmax, LogSoftmax and Hardmax. Before opset 13 they worked on all axes from `axis` on.
struct softmax_view {
  std::int64_t axis;
  bool flatten;
  std::optional<std::size_t> rank;

  static std::optional<softmax_view> of(const ir::node& n) {
    const op_descriptor& op = n.op();
    if (op.is(trait::foreign) || !op.domain.empty() || !op.name.ends_with("max")) return std::nullopt;
    if (op.attribute_index("flatten") == op.attributes.size()) return std::nullopt;
    const auto integer = [&](std::string_view name) {
      const std::size_t slot = op.attribute_index(name);
      return std::get<std::int64_t>(op.attributes[slot].or_default(n.attributes[slot]));
    };
    return softmax_view{integer("axis"), integer("flatten") != 0, n.input(0)->info.rank()};
  }

  [[nodiscard]] bool fits(int opset) const {
    return flatten == (opset < 13) || axis == -1 || (rank && axis + 1 == to_int(*rank));
  }
};

/// A function is written as its file spelled it, which holds only at the opset that the file had. A region is
/// written afresh, and ONNX Runtime has its own operators at every opset.
inline bool is_stale_call(const ir::node& n, int opset) {
  const op_descriptor& op = n.op();
  return op.is(trait::function_call) && !op.is(trait::sealed) && !op.is(trait::contrib) && op.since != opset;
}

inline bool is_misfit_softmax(const ir::node& n, int opset) {
  const std::optional<softmax_view> softmax = softmax_view::of(n);
  return softmax && !softmax->fits(opset);
}

/// Whether a node that would be written, at any depth, `matches`.
inline bool any_node(const ir::graph& g, int opset, bool (*matches)(const ir::node&, int)) {
  for (const ir::node& n : g.nodes()) {
    if (matches(n, opset)) return true;
    if (n.op().is(trait::function_call) && !n.op().is(trait::sealed)) continue;
    for (const auto& inner : n.bodies()) {
      if (any_node(*inner, opset, matches)) return true;
    }
  }
  return false;
}

inline bool needs_expansion(const model& m) {
  return any_node(m.graph(), m.opset, is_stale_call) || any_node(m.graph(), m.opset, is_misfit_softmax);
}

inline void inline_call(ir::node& call) {
  const std::size_t first_new_id = call.owner().value_id_limit();
  const std::vector<ir::value*> results =
      ir::copier{}.copy_contents(*call.bodies().back(), call.inputs(), call.owner(), &call);
  for (std::size_t i = 0; i < call.output_count(); ++i) {
    if (results[i]->id() >= first_new_id) {
      ir::supersede(call.output(i), *results[i]);
    } else {
      call.output(i).replace_uses_with(*results[i]);
    }
  }
  call.owner().erase(call);
}

inline ir::value* insert_before(ir::node& successor, std::string_view op_type,
                                const std::vector<ir::value*>& inputs,
                                std::initializer_list<named_attribute> attributes = {}) {
  const op_descriptor& op = *standard_operators().find({}, op_type);
  ir::node& added = successor.owner().insert(&successor, op, inputs, {});
  for (const named_attribute& given : attributes)
    added.attributes[op.attribute_index(given.name)] = given.value;
  static_cast<void>(ir::infer_shapes(added));
  return &added.output();
}

/// Moves what the node works on into the last axis and back, as the last axis means the same at any opset.
inline void expand_softmax(ir::node& n, const softmax_view& softmax, int opset) {
  ir::value* x = n.input(0);
  const auto on_last_axis = [&](ir::value* input) {
    ir::value* y = insert_before(n, n.op().name, {input}, {{"axis", -1}});
    y->producer()->name = n.name;
    y->producer()->annex = n.annex;
    return y;
  };
  ir::value* result = nullptr;
  if (softmax.flatten) {
    ir::value* rows = on_last_axis(insert_before(n, "Flatten", {x}, {{"axis", softmax.axis}}));
    const std::optional<extents> shape = x->info.fixed_shape();
    const bool allow_zero = opset >= 14 && (!shape || element_count(*shape) == 0);
    result = insert_before(n, "Reshape", {rows, insert_before(n, "Shape", {x})},
                           {{"allowzero", allow_zero ? 1 : 0}});
  } else {
    require(softmax.rank.has_value(), "a single axis of an input of unknown rank needs opset 13");
    ints swap(softmax.rank.value_or(0));
    for (std::size_t axis = 0; axis < swap.size(); ++axis) swap[axis] = to_int(axis);
    const std::size_t chosen = normalize_axis(softmax.axis, swap.size());
    std::swap(swap[chosen], swap.back());
    ir::value* swapped = on_last_axis(insert_before(n, "Transpose", {x}, {{"perm", swap}}));
    result = insert_before(n, "Transpose", {swapped}, {{"perm", swap}});
  }
  ir::supersede(n.output(), *result);
  n.owner().erase(n);
}

/// Visits every node, those of its subgraphs first. `edit` may replace the node with others in front of it.
inline void edit_nodes(ir::graph& g, function_ref<void(ir::node&)> edit) {
  for (ir::node* next = g.nodes().empty() ? nullptr : &g.nodes().front(); next != nullptr;) {
    ir::node& n = *std::exchange(next, next->next());
    for (const auto& inner : n.bodies()) edit_nodes(*inner, edit);
    edit(n);
  }
}

inline void expand_for_opset(model& m) {
  edit_nodes(m.graph(), [&](ir::node& n) {
    if (is_stale_call(n, m.opset)) inline_call(n);
  });
  if (!any_node(m.graph(), m.opset, is_misfit_softmax)) return;
  ir::infer_shapes(m.graph());
  edit_nodes(m.graph(), [&](ir::node& n) {
    const std::optional<softmax_view> softmax = softmax_view::of(n);
    if (!softmax || softmax->fits(m.opset)) return;
    try {
      expand_softmax(n, *softmax, m.opset);
    } catch (const error& e) {
      throw e.at_node(to_string(n));
    }
  });
}

template <class>
void raise_model_opset(model& m, int opset) {
  if (opset <= m.opset) return;
  try {
    require(opset <= newest_opset, "Graft knows opsets only up to ", newest_opset);
    ir::for_each_node(m.graph(), [&](const ir::node& n) { require_survival(n, opset); });
  } catch (const error& e) {
    throw e.in_stage(text("raising the opset from ", m.opset, " to ", opset));
  }
  const int earlier = std::exchange(m.opset, opset);
  expand_for_opset(m);
  settle_disputes(m, earlier);
  m.functions.clear();
}

}  // namespace graft::onnx::detail
