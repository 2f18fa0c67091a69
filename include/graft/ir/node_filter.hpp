#pragma once

#include <graft/ir/graph.hpp>

#include <functional>

namespace graft {

/// Says yes or no to a node.
using node_filter = std::function<bool(const ir::node&)>;

}  // namespace graft
