#pragma once

#include <graft/ir/infer.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/lower/accepted_by.hpp>
#include <graft/lower/compile.hpp>
#include <graft/lower/runnable.hpp>
#include <graft/lower/summary.hpp>
#include <graft/measure/compare.hpp>
#include <graft/runtime/session.hpp>

namespace graft {

/// What `check_program` found.
struct program_check {
  comparison moved;
  verdict check;
};

/// Runs the model on the evaluator and the program on the executor, and judges how far the outputs moved.
/// With `options.lossless`, only rounding may move them, which in a quantized or 16-bit model is much more.
template <class = void>
program_check check_program(const model& original, const program& p, const compare_options& options);

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/detail/program_checker.hpp>
#endif
