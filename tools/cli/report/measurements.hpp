#pragma once

#include <graft/ir/model.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/runtime/program.hpp>

#include <variant>

#include "findings.hpp"

// The runs that are made only for a page. What keeps them from being made is part of the result.
namespace graft::cli::page {

using model_or_program = std::variant<model, program>;

/// Compiles ONNX as `bench` does, and runs the two in turn, so that other work on the machine slows both
/// alike.
speeds time_both(const model_or_program& before, const model_or_program& after, const compare_options& how);

/// Programs are compared by the graphs that they were made from.
layer_comparison look_inside(const model_or_program& before, const model_or_program& after,
                             const compare_options& how, const layer_options& options);

}  // namespace graft::cli::page
