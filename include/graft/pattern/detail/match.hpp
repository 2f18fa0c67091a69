#pragma once

#include <graft/ir/graph.hpp>
#include <graft/pattern/detail/outline.hpp>

#include <cstdint>
#include <span>
#include <vector>

namespace graft::pattern::detail {

/// What a capture stands for. All of it is empty for one inside an omitted input or a missing node.
struct binding {
  std::uint64_t capture = 0;
  ir::value* value = nullptr;
  ir::node* node = nullptr;                 ///< Captured, or the one that has the attributes.
  std::span<ir::value* const> values = {};  ///< A list, or the results of a chain's steps.
  std::uint64_t slots = 0;                  ///< An attribute's slot, or a mask of those that are left out.
  const dim* extent = nullptr;

  [[nodiscard]] bool covers(std::size_t slot) const { return ((slots >> slot) & 1U) == 0; }
};

struct matched_node {
  ir::node* node;
  const outline* term;  ///< The operation, or the node capture, that took it.
  bool shared;
  bool is_swapped = false;  ///< The term has its two operands the other way round.
};

/// A complete match with its types erased, for the plain code that tests and rewrites it.
struct match {
  std::vector<binding> bindings;
  std::vector<matched_node> nodes;  ///< Each after its operands.
  std::vector<ir::value*> roots;
  bool whole_node = false;  ///< The pattern is a node capture and nothing more.

  [[nodiscard]] binding find(const outline& capture) const {
    for (const binding& b : bindings) {
      if (b.capture == capture.id) return b;
    }
    return {};
  }

  [[nodiscard]] const matched_node* find(const ir::node* n) const {
    for (const matched_node& m : nodes) {
      if (m.node == n) return &m;
    }
    return nullptr;
  }

  /// Whether the node is matched and has to go.
  [[nodiscard]] bool consumes(const ir::node* n) const {
    for (const matched_node& m : nodes) {
      if (m.node == n && !m.shared) return true;
    }
    return false;
  }
};

/// The operand along which a chain goes on: the first, unless that is the constant of a commutative operator.
inline std::size_t chained_operand(const ir::node& n) {
  return n.op().is(trait::commutative) && n.inputs().size() == 2 && n.input(0) != nullptr &&
                 n.input(0)->constant()
             ? 1
             : 0;
}

}  // namespace graft::pattern::detail
