#pragma once

#include <graft/ir/graph.hpp>

#include <optional>
#include <string>

namespace graft::ir {

/// Works out the `info` of every value afresh, from the declared inputs of a model's main graph.
template <class = void>
void infer_shapes(graph& g);

/// Updates the `info` of one node's outputs from its inputs. Returns why the operator rejects them, if it
/// does.
template <class = void>
std::optional<error> infer_shapes(node& n);

/// Whether a dim mentions a size that inference made up, and so means nothing outside the model.
inline bool is_anonymous(const dim& d) { return to_string(d).find('?') != std::string::npos; }

}  // namespace graft::ir

#ifndef GRAFT_COMPILED
#include <graft/ir/detail/shape_inference.hpp>
#endif
