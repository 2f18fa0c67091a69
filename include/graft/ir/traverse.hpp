#pragma once

#include <graft/ir/graph.hpp>

#include <unordered_set>
#include <vector>

namespace graft::ir {

/// Visits a graph and then, depth first, every subgraph in it. `Graph` is `graph` or `const graph`.
template <class Graph, class Visit>
void for_each_graph(Graph& outer, const Visit& visit) {
  visit(outer);
  for (const node& n : outer.nodes()) {
    for (const auto& inner : n.bodies()) for_each_graph(static_cast<Graph&>(*inner), visit);
  }
}

/// Like `for_each_graph`, but it does not enter calls, whose bodies are only instances of their functions.
template <class Visit>
void for_each_written_graph(graph& outer, const Visit& visit) {
  visit(outer);
  for (const node& n : outer.nodes()) {
    if (n.op().is(trait::function_call)) continue;
    for (const auto& inner : n.bodies()) for_each_written_graph(*inner, visit);
  }
}

/// Visits the nodes of a graph and of its subgraphs. `visit` must not erase any.
template <class Graph, class Visit>
void for_each_node(Graph& outer, const Visit& visit) {
  for_each_graph(outer, [&](Graph& g) {
    for (auto& n : g.nodes()) visit(n);
  });
}

/// Whether a node of a graph or of its subgraphs passes `test`.
template <class Test>
bool has_node(const graph& outer, const Test& test) {
  bool found = false;
  for_each_node(outer, [&](const node& n) { found = found || test(n); });
  return found;
}

/// The nodes that a file would hold: those of subgraphs count, those inside a called function do not.
inline std::size_t node_count(const graph& g) {
  std::size_t count = g.nodes().size();
  for (const node& n : g.nodes()) {
    if (n.op().is(trait::function_call)) continue;
    for (const auto& inner : n.bodies()) count += node_count(*inner);
  }
  return count;
}

/// The outer values that a node's subgraphs read, at any depth, each once and in order of appearance.
inline std::vector<value*> captures(const node& n) {
  std::vector<value*> captured;
  std::unordered_set<const value*> seen;
  for (const auto& inner : n.bodies()) {
    const auto note = [&](std::span<value* const> operands) {
      for (value* operand : operands) {
        if (operand != nullptr && !inner->encloses(operand->owner()) && seen.insert(operand).second)
          captured.push_back(operand);
      }
    };
    for_each_graph(*inner, [&](const graph& g) {
      for (const node& member : g.nodes()) note(member.inputs());
      note(g.outputs());
    });
  }
  return captured;
}

}  // namespace graft::ir
