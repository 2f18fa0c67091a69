#pragma once

#include <graft/ir/model.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/measure/layer_comparison.hpp>

namespace graft {

/// Runs both models on the evaluator, and compares in float32 the values that their main graphs compute under
/// the same name. Memory does not grow with the samples. As with `compare`, only samples that cannot be read,
/// or do not fit the reference, are an error.
template <class = void>
layer_comparison compare_layers(const model& reference, const model& candidate,
                                const compare_options& how = {}, const layer_options& options = {});

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/measure/detail/layer_comparer.hpp>
#endif
