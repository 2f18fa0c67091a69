#pragma once

#include <graft/lower/pipeline.hpp>
#include <graft/passes/context.hpp>

#include <optional>

namespace graft::lower {

/// Runs the user's passes and then `standard_pipeline`, which leave `m` at `internal_opset` with its shapes
/// inferred. If asked, it returns the model as ONNX can say it: with its precision and its weights'
/// quantization, but without layout, variants or fusion.
template <class = void>
std::optional<model> run_passes(model& m, pass_context& context, bool keep_portable = false);

}  // namespace graft::lower

#ifndef GRAFT_COMPILED
#include <graft/lower/detail/pass_runner.hpp>
#endif
