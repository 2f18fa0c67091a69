#pragma once

#include <graft/core/detail/seeds.hpp>
#include <graft/ir/detail/printer.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/ir/graph.hpp>
#include <graft/ir/print.hpp>
#include <graft/ir/traverse.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

namespace graft::detail {

/// A hash of what a subgraph computes: operators, attributes, wiring, constants, and the names it captures.
class subgraph_fingerprint {
 public:
  explicit subgraph_fingerprint(const ir::graph& g) { add_graph(g); }
  [[nodiscard]] std::uint64_t get() const { return hash_; }

 private:
  void add(std::string_view part) { hash_ = mix_seeds(hash_, std::hash<std::string_view>{}(part)); }

  void add_tensor(const tensor& t) {
    add(to_string(t));
    add({reinterpret_cast<const char*>(t.bytes().data()), t.bytes().size()});
  }

  void add_operands(std::span<ir::value* const> operands) {
    for (const ir::value* v : operands) {
      if (v != nullptr && v->is_initializer()) {
        add_tensor(v->constant());
      } else if (const auto local = numbers_.find(v); local != numbers_.end()) {
        add(text('#', local->second));
      } else {
        add(v != nullptr ? text('%', v->name) : "");
      }
    }
  }

  void add_graph(const ir::graph& g) {
    for (const ir::value* input : g.inputs()) numbers_.emplace(input, numbers_.size());
    for (const ir::node& n : g.nodes()) {
      add(qualified_name(n.op()));
      add_operands(n.inputs());
      for (const attribute_value& attribute : n.attributes) {
        add(ir::detail::brief(attribute));
        if (const auto* t = std::get_if<tensor>(&attribute)) add_tensor(*t);
      }
      for (const auto& inner : n.bodies()) add_graph(*inner);
      for (std::size_t i = 0; i < n.output_count(); ++i) numbers_.emplace(&n.output(i), numbers_.size());
    }
    add("return");
    add_operands(g.outputs());
  }

  std::uint64_t hash_ = 0;
  std::unordered_map<const ir::value*, std::size_t> numbers_;
};

inline std::string describe_subgraph(const ir::node& n, std::size_t index) {
  for (std::size_t i = 0; i < n.attributes.size(); ++i) {
    const auto* which = std::get_if<body>(&n.attributes[i]);
    if (which != nullptr && which->index == index) return text("the ", n.op().attributes[i].name, " of ", n);
  }
  return text("a subgraph of ", n);
}

/// The outermost subgraphs of `changed` that are not among `entered`, and that `original` has no equal of.
inline std::vector<std::string> changed_but_unrun(const ir::graph& original, const ir::graph& changed,
                                                  const std::unordered_set<const ir::graph*>& entered) {
  std::unordered_set<std::uint64_t> old_subgraphs;
  const auto is_old = [&](const ir::graph& g) {
    if (old_subgraphs.empty()) {  // Hashing reads the weights, so it waits until it is needed.
      ir::for_each_graph(original, [&](const ir::graph& each) {
        if (&each != &original) old_subgraphs.insert(subgraph_fingerprint{each}.get());
      });
    }
    return old_subgraphs.contains(subgraph_fingerprint{g}.get());
  };
  std::vector<std::string> found;
  ir::for_each_node(changed, [&](const ir::node& n) {
    if (!n.is_used() || (&n.owner() != &changed && !entered.contains(&n.owner()))) return;
    for (std::size_t i = 0; i < n.bodies().size(); ++i) {
      if (!entered.contains(n.bodies()[i].get()) && !is_old(*n.bodies()[i]))
        found.push_back(describe_subgraph(n, i));
    }
  });
  return found;
}

}  // namespace graft::detail
