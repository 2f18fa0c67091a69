#pragma once

#include <graft/ir/model.hpp>

namespace graft {
namespace onnx::detail {

template <class = void>
void raise_model_opset(model& m, int opset);

}  // namespace onnx::detail

/// Makes `opset` the one at which the model will be written, unless that is already as late. It inlines the
/// calls of local functions, but for the regions of `partition`. If a standard operator that Graft does not
/// know is in the way, it names the node and leaves the model as it was.
inline void raise_opset(model& m, int opset) { onnx::detail::raise_model_opset(m, opset); }

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/onnx/detail/expansion.hpp>
#endif
