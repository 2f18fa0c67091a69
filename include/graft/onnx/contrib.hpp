#pragma once

#include <graft/ir/model.hpp>
#include <graft/ir/node_filter.hpp>

namespace graft {

/// Puts standard operators in the place of ONNX Runtime's own, but for the nodes that `keep` accepts, and
/// raises the opset as far as those need. Quantizing, compressing and compiling start with this.
template <class = void>
void inline_contrib(model& m, const node_filter& keep = {});

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/onnx/detail/contrib/inlining.hpp>
#endif
