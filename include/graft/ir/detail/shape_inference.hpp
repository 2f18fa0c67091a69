#pragma once

#include <graft/ir/detail/dispute.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ops/invoke.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::ir {
namespace detail {

/// Shape inference over a graph. A size that it cannot work out gets a symbol of its own, so that later
/// nodes can still tell that two such sizes are one.
class shape_inference {
 public:
  static void infer_graph(graph& g, std::span<const value_info> given) {
    for (std::size_t i = 0; i < g.inputs().size(); ++i) {
      value& input = *g.inputs()[i];
      // A subgraph's declared shapes are hints: a loop may well change what it carries.
      input.info = {input.declared->type, g.parent() == nullptr ? input.declared->shape : std::nullopt};
      if (i < given.size()) {
        input.info.shape = given[i].shape;
        if (given[i].type != element_type::unknown) input.info.type = given[i].type;
        if (g.parent()->op().is(trait::sealed)) input.info.contents = given[i].followed();
      }
      name_unknowns(g, input.info.shape, std::nullopt);
    }
    for (node& n : g.nodes()) {
      for (std::size_t i = 0; i < n.output_count(); ++i) n.output(i).info = {};
      static_cast<void>(infer_node(n));
    }
  }

  static std::optional<error> infer_node(node& n) {
    std::optional<error> refusal;
    std::vector<value_info> results;
    try {
      results = results_of(n);
      forget_disputed(n, results);
    } catch (const error& e) {  // It may lie in a branch that never runs, so only running it is an error.
      refusal = e.at_node(to_string(n));
    }
    results.resize(n.output_count());
    for (std::size_t i = 0; i < results.size(); ++i) update(n.output(i), std::move(results[i]));
    return refusal;
  }

 private:
  static std::vector<value_info> infer_body(graph& inner, std::span<const value_info> given) {
    infer_graph(inner, given);
    std::vector<value_info> outputs;
    for (const value* output : inner.outputs())
      outputs.push_back({output->info.type, output->info.shape, output->info.followed()});
    return outputs;
  }

  static std::vector<value_info> results_of(node& n) {
    if (n.op().is(trait::function_call)) {
      std::vector<value_info> arguments;
      for (const value* input : n.inputs())
        arguments.push_back(input != nullptr ? input->info : value_info{});
      return infer_body(*n.bodies().back(), arguments);
    }
    if (n.op().infer == nullptr) {
      for (const auto& inner : n.bodies()) infer_graph(*inner, {});
      return {};
    }
    std::vector<const value_info*> inputs(n.inputs().size());
    for (std::size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = n.input(i) != nullptr ? &n.input(i)->info : nullptr;
    return infer_outputs(
        n.op(), n.attributes, inputs, n.output_count(),
        [&](body which, std::span<const value_info> given) { return infer_body(n.subgraph(which), given); });
  }

  /// Rewrites keep what a value is, so whatever was known of it before still holds.
  static void update(value& result, value_info info) {
    if (info.type == element_type::unknown) info.type = result.info.type;
    if (info.type == element_type::unknown && result.declared) info.type = result.declared->type;
    if (!info.shape) info.shape = result.info.shape;
    name_unknowns(result.owner(), info.shape, result.info.shape);
    result.info = std::move(info);
  }

  static void name_unknowns(graph& g, std::optional<symbolic_shape>& shape,
                            const std::optional<symbolic_shape>& before) {
    if (!shape) return;
    for (std::size_t axis = 0; axis < shape->size(); ++axis) {
      dim& d = (*shape)[axis];
      if (d.is_unknown() && before && before->size() == shape->size()) d = (*before)[axis];
      if (d.is_unknown()) d = g.fresh_symbol();
    }
  }
};

}  // namespace detail

template <class>
void infer_shapes(graph& g) {
  detail::shape_inference::infer_graph(g, {});
}

template <class>
std::optional<error> infer_shapes(node& n) {
  return detail::shape_inference::infer_node(n);
}

}  // namespace graft::ir
