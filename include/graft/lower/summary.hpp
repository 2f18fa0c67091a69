#pragma once

#include <graft/runtime/code.hpp>

#include <cstddef>

namespace graft {

/// What lowering made of a model's main graph. Memory is that of the values between its inputs and outputs.
struct plan_summary {
  std::size_t steps = 0;
  std::size_t load_steps = 0;
  std::size_t streams = 0;
  std::size_t planned_bytes = 0;
  /// Of the largest set of values that are alive at once, if the steps run one after another.
  std::size_t live_peak_bytes = 0;
  /// False if some sizes depend on the inputs. Both figures then take a batch to be 1, and any other size
  /// 128.
  bool is_exact = true;
};

/// Counts the steps, the streams and the memory of a program.
template <class = void>
plan_summary summarize(const code::listing& listing);

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/lower/detail/summarize.hpp>
#endif
