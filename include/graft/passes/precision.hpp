#pragma once

#include <graft/core/element_type.hpp>
#include <graft/ir/graph.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace graft {

/// What `narrow_floats` did.
struct precision_report {
  element_type type = element_type::float16;
  std::size_t narrowed = 0;  ///< Nodes that now compute in 16 bits.
  std::size_t kept = 0;      ///< Nodes that still compute in float32.
  int least_opset = 0;       ///< The first that lets those operators take the type.

  friend std::string to_string(const precision_report& report) {
    return text("Precision: ", report.narrowed, " nodes in ", report.type, ", ", report.kept,
                " in float32\n");
  }
};

/// Makes float32 weights and products float16 or bfloat16, with the nodes behind them where that is safe. The
/// inputs and outputs of the graph and of its subgraphs keep their types. So do the nodes whose name or
/// operator one of the globs `keep_float32` matches, and their weights; one that matches nothing is an error.
template <class = void>
precision_report narrow_floats(ir::graph& main, element_type to,
                               const std::vector<std::string>& keep_float32 = {});

/// The reverse, for kernels that compute in float32: each stretch of 16-bit arithmetic becomes float32
/// between Casts, with no rounding inside it. Weights stay as they are stored. Returns how many nodes
/// changed.
template <class = void>
std::size_t widen_floats(ir::graph& main);

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/passes/detail/narrowing.hpp>
#include <graft/passes/detail/widening.hpp>
#endif
