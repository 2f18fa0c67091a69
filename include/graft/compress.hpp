#pragma once

#include <graft/ir/model.hpp>
#include <graft/quant/compress_options.hpp>
#include <graft/quant/compress_report.hpp>
#include <graft/runtime/program.hpp>

namespace graft {

/// What `compress` makes, and how it went.
struct compress_result {
  program compressed;
  compress_report report;
};

/// Applies the rewrite rules, rounds each weight to the multiples of a step, entropy codes those, and
/// compiles the model. The program decodes its weights when its first session starts, and computes in float.
/// A goal that cannot be met is an error that names the nearest one that can.
template <class = void>
compress_result compress(const model& m, const compress_options& options = {});

#ifdef GRAFT_COMPILED
extern template compress_result compress<>(const model&, const compress_options&);
#endif

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/detail/compressing.hpp>
#endif
