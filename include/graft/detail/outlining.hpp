#pragma once

#include <graft/detail/stages.hpp>
#include <graft/ir/detail/copy.hpp>
#include <graft/ir/traverse.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

// The opposite of inlining: some nodes of a graph become the body of a call.
namespace graft::detail {

/// A constant that shape inference may have to read, or that older opsets want as an attribute.
inline bool is_parameter(const ir::value& v) {
  constexpr std::size_t most_sizes = 1024;  // One for each output of a Split.
  constexpr std::size_t most_scales = 8;    // One for each axis of a Resize.
  const tensor& t = v.constant();
  return t && t.rank() <= 1 && t.size() <= (t.type() == element_type::int64 ? most_sizes : most_scales);
}

/// What passes between some nodes and the rest of their graph, each value once.
struct boundary {
  std::vector<ir::value*> inputs;
  std::vector<ir::value*> parameters;
  std::vector<ir::value*> outputs;

  explicit boundary(std::span<ir::node* const> members) {
    const std::unordered_set<const ir::node*> inside{members.begin(), members.end()};
    const auto is_outside = [&](const ir::use& use) {
      const ir::node* reader = use.user;
      while (&reader->owner() != &members.front()->owner()) reader = reader->owner().parent();
      return !inside.contains(reader);
    };
    std::unordered_set<const ir::value*> seen;
    for (const ir::node* n : members) {
      for (ir::value* operand : operands_of(*n)) {
        if (!inside.contains(operand->producer()) && seen.insert(operand).second)
          (is_parameter(*operand) ? parameters : inputs).push_back(operand);
      }
      for (std::size_t i = 0; i < n->output_count(); ++i) {
        if (std::ranges::any_of(n->output(i).uses(), is_outside)) outputs.push_back(&n->output(i));
      }
    }
  }
};

/// Appends to the graph of `members` a call that takes their place, and erases them.
inline void outline(std::span<ir::node* const> members, const boundary& edge, const op_descriptor& callee) {
  ir::graph& g = members.front()->owner();
  ir::node& call = g.insert(nullptr, callee, edge.inputs, {}, edge.outputs.size());
  call.name = callee.name;
  ir::graph& body = call.add_body();
  body.name = callee.name;

  std::unordered_map<const ir::value*, ir::value*> inner;
  for (const ir::value* v : edge.inputs) inner[v] = &body.add_input(v->name, {});
  for (const ir::value* v : edge.parameters) inner[v] = &body.add_constant(v->constant(), v->name);
  ir::copier copier;
  for (const ir::node* n : members) {
    const ir::node& copy = copier.copy_node(*n, body, nullptr);
    for (std::size_t i = 0; i < n->output_count(); ++i) inner[&n->output(i)] = &copy.output(i);
  }
  const auto read_inside = [&](ir::node& n) {
    for (std::size_t i = 0; i < n.inputs().size(); ++i) {
      if (const auto found = inner.find(n.input(i)); found != inner.end()) n.set_input(i, found->second);
    }
  };
  ir::for_each_node(body, read_inside);
  ir::for_each_graph(body, [&](ir::graph& each) { read_inside(each.sink()); });

  for (std::size_t i = 0; i < edge.outputs.size(); ++i) {
    ir::value& result = *edge.outputs[i];
    body.add_output(*inner.at(&result), {result.name});
    call.output(i).name = result.name;
    // Other tools cannot infer past an operator that they lack. Any fuller declaration may be stale.
    if (result.producer()->op().is(trait::foreign)) {
      call.output(i).declared = result.declared;
    } else if (result.info.type != element_type::unknown) {
      call.output(i).declared = std::make_shared<const ir::declaration>(ir::declaration{result.info.type});
    }
    result.replace_uses_with(call.output(i));
  }
  for (auto n = members.rbegin(); n != members.rend(); ++n) g.erase(**n);
}

}  // namespace graft::detail
