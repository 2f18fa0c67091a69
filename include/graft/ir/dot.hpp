#pragma once

#include <graft/ir/graph.hpp>
#include <graft/ir/print.hpp>

#include <string>

namespace graft::ir {

/// The graph in Graphviz's DOT language, with each subgraph as a cluster.
template <class = void>
std::string to_dot(const graph& g);

}  // namespace graft::ir

#ifndef GRAFT_COMPILED
#include <graft/ir/detail/dot_writer.hpp>
#endif
