#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/ir/builder.hpp>
#include <graft/ir/prune.hpp>

#include <cstddef>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

// For passes that give values another form, such as a layout or a type, in one walk. Each node that changes
// is built anew and converts its results back, so the graph is right after every step. Later nodes look
// through those conversions, and the ones that nothing reads in the end are erased.
namespace graft::passes::detail {

/// Visits each node and then its subgraphs. `edit` may put other nodes in front of it.
inline void walk(ir::graph& g, function_ref<void(ir::node&)> edit) {
  for (ir::node& n : g.nodes()) {
    edit(n);
    if (n.op().is(trait::function_call)) continue;  // Its body is only an instance of the function.
    for (const auto& inner : n.bodies()) walk(*inner, edit);
  }
}

inline void erase_dead_nodes(ir::graph& g) {
  std::vector<ir::node*> dead;
  for (ir::node& n : g.nodes()) {
    if (ir::is_dead(n)) dead.push_back(&n);
  }
  ir::erase_with_operands(std::move(dead), [](const ir::node&) {});
  for (const ir::node& n : g.nodes()) {
    for (const auto& inner : n.bodies()) erase_dead_nodes(*inner);
  }
}

template <class Op>
bool is_made_by(const ir::value& v) {
  return v.producer() != nullptr && v.producer()->is<Op>();
}

/// A node of the operator of `original`, with its name, in front of `successor`.
inline ir::node& rebuild(const ir::node& original, ir::node& successor, std::span<ir::value* const> operands,
                         std::vector<attribute_value> attributes) {
  ir::node& made = ir::builder{successor}.add_node(original.op(), original.output_count(), operands,
                                                   std::move(attributes));
  made.name = original.name;
  made.annex = original.annex;
  made.origin = original.origin;
  return made;
}

/// The other forms that values have been given so far, so that each is converted once.
class twins {
 public:
  /// The twin of `v` that `reader` can see, or else the one that `make` returns.
  ir::value* of(const ir::value& v, const ir::node& reader, function_ref<ir::value*()> make) {
    if (const auto known = made_.find(v.id());
        known != made_.end() && known->second->owner().encloses(reader.owner()))
      return known->second;
    ir::value* twin = make();
    return made_[v.id()] = twin;
  }

 private:
  std::unordered_map<std::size_t, ir::value*> made_;
};

}  // namespace graft::passes::detail
