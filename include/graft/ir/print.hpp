#pragma once

#include <graft/ir/graph.hpp>

#include <string>

namespace graft::ir {

/// The graph for people to read: a line for each constant and node, with subgraphs indented below their node.
template <class = void>
std::string to_string(const graph& g);

}  // namespace graft::ir

#ifndef GRAFT_COMPILED
#include <graft/ir/detail/printer.hpp>
#endif
