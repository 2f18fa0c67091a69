#pragma once

#include <graft/ir/graph.hpp>

#include <functional>
#include <utility>

namespace graft {

/// Says yes or no to a node.
using node_filter = std::function<bool(const ir::node&)>;

/// Either filter may be empty, which takes no node.
inline node_filter either_of(node_filter a, node_filter b) {
  if (!a || !b) return a ? std::move(a) : std::move(b);
  return [a = std::move(a), b = std::move(b)](const ir::node& n) { return a(n) || b(n); };
}

}  // namespace graft
