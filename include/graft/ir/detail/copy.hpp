#pragma once

#include <graft/ir/graph.hpp>

#include <span>
#include <unordered_map>
#include <vector>

namespace graft::ir {

/// Copies graphs, sharing their constants. A value that it has not copied stands for itself, so a copy of
/// a subgraph reads the same outer values. Copies start without inferred shapes.
class copier {
 public:
  /// Copies all of `from` into the empty graph `to`.
  void copy_graph(const graph& from, graph& to) {
    to.name = from.name;
    to.annex = from.annex;
    std::vector<value*> inputs;
    for (const value* input : from.inputs()) inputs.push_back(&to.add_input(input->name, *input->declared));
    const std::vector<value*> outputs = copy_contents(from, inputs, to, nullptr);
    for (std::size_t i = 0; i < outputs.size(); ++i) to.add_output(*outputs[i], from.output_ports()[i]);
  }

  /// Copies the constants and nodes of `from` in front of `before` (null for the end), reading `inputs`.
  /// Returns the values that stand for its outputs.
  std::vector<value*> copy_contents(const graph& from, std::span<value* const> inputs, graph& to,
                                    node* before) {
    for (std::size_t i = 0; i < from.inputs().size(); ++i)
      substitute(*from.inputs()[i], i < inputs.size() ? inputs[i] : nullptr);
    for (const value& source : from.sources()) {
      if (source.is_initializer()) pair_up(source, to.add_constant(source.constant()));
    }
    for (const node& original : from.nodes()) copy_node(original, to, before);
    return copies_of(from.outputs());
  }

  node& copy_node(const node& original, graph& to, node* before) {
    node& copy = to.insert(before, original.op(), copies_of(original.inputs()), original.attributes,
                           original.output_count());
    copy.name = original.name;
    copy.annex = original.annex;
    copy.origin = original.origin;
    for (const auto& inner : original.bodies()) copy_graph(*inner, copy.add_body());
    for (std::size_t i = 0; i < original.output_count(); ++i) pair_up(original.output(i), copy.output(i));
    return copy;
  }

  /// Makes `copy` stand for `original`, under its name.
  void pair_up(const value& original, value& copy) {
    substitute(original, &copy);
    copy.name = original.name;
    copy.declared = original.declared;
    if (original.constant()) copy.info = original.info;
  }

  /// The same for a value that keeps its own name.
  void substitute(const value& original, value* other) { copies_[&original] = other; }

  [[nodiscard]] std::vector<value*> copies_of(std::span<value* const> originals) const {
    std::vector<value*> copies(originals.begin(), originals.end());
    for (value*& v : copies) {
      if (const auto found = copies_.find(v); found != copies_.end()) v = found->second;
    }
    return copies;
  }

 private:
  std::unordered_map<const value*, value*> copies_;
};

}  // namespace graft::ir
