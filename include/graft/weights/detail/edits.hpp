#pragma once

#include <graft/ir/builder.hpp>

#include <span>
#include <string>
#include <utility>
#include <vector>

// Small edits of a graph.
namespace graft::weights::detail {

/// The node of `outer` that is `n`, or that holds it in a subgraph.
inline ir::node& ancestor_in(const ir::graph& outer, ir::node& n) {
  return &n.owner() == &outer ? n : ancestor_in(outer, *n.owner().parent());
}

/// The first node of `home` that is, or holds, one of these readers.
inline ir::node& earliest_reader(const ir::graph& home, std::span<const ir::use> uses) {
  ir::node* earliest = &ancestor_in(home, *uses[0].user);
  for (const ir::use& use : uses) {
    if (ir::node& place = ancestor_in(home, *use.user); place.precedes(*earliest)) earliest = &place;
  }
  return *earliest;
}

inline ir::builder builder_after(ir::node& n) {
  return n.next() != nullptr ? ir::builder{*n.next()} : ir::builder{n.owner()};
}

/// Sets an operand, and erases the old one if that was a constant which nothing else reads.
inline void set_operand(ir::node& n, std::size_t index, ir::value* operand) {
  ir::value* old = n.input(index);
  n.set_input(index, operand);
  if (old != nullptr && old->is_initializer() && old->uses().empty()) old->owner().erase(*old);
}

/// Only for this reader: others keep the old constant.
inline void set_constant(ir::node& n, std::size_t index, tensor contents) {
  const std::string name = n.input(index) != nullptr ? n.input(index)->name : "";
  set_operand(n, index, &n.owner().add_constant(std::move(contents), name));
}

/// Gives the present readers of `v` what `make()` returns, which may itself read `v`.
template <class Make>
ir::value& interpose(ir::value& v, const Make& make) {
  const std::vector<ir::use> readers{v.uses().begin(), v.uses().end()};
  ir::value* made = make();
  for (const ir::use& use : readers) use.user->set_input(use.index, made);
  return *made;
}

}  // namespace graft::weights::detail
