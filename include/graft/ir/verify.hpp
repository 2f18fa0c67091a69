#pragma once

#include <graft/ir/graph.hpp>

namespace graft::ir {

/// Fails unless the graph and its subgraphs are sound in structure: each value is made before it is used and
/// visible there, use lists are exact, and each node has the operands and attributes that its signature asks
/// for. Types and shapes are the business of `infer_shapes` and `verify_types`.
template <class = void>
void verify(const graph& g);

}  // namespace graft::ir

#ifndef GRAFT_COMPILED
#include <graft/ir/detail/verifier.hpp>
#endif
