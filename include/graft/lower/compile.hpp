#pragma once

#include <graft/ir/model.hpp>
#include <graft/lower/options.hpp>
#include <graft/runtime/program.hpp>

#include <string_view>

namespace graft {

/// Optimizes the model, runs the passes, and lowers it to a program, which shares its weights. A failure
/// names the stage and the node. Nothing runs: `check_program` measures how far the outputs moved.
template <class = void>
program compile(model m, const compile_options& options = {});

/// A local function as a model of its own, to compile it alone. It has the attributes, the types and the
/// shapes of the function's first call.
template <class = void>
model extract_function(model m, std::string_view name);

/// For `export_model`.
struct export_options {
  operator_set operators = {};  ///< Your own. Without them their nodes come back as foreign ones.
  thread_pool* pool = nullptr;
};

/// The model that a program was made from, after `optimize` and before layout and fusion, with compressed
/// weights decoded. It shares the program's other weights. Fails if the program was stripped.
template <class = void>
model export_model(const program& p, const export_options& options = {});

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/lower/detail/compiler.hpp>
#endif
