#pragma once

#include <graft/core/limits.hpp>
#include <graft/core/memory_limit.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/measure/runnable.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace graft::detail {

/// The size of a model's weights, or of its files if that is more.
inline std::size_t size_of(const model& m) {
  std::size_t bytes = 0;
  ir::for_each_graph(m.graph(), [&](const ir::graph& g) {
    for (const ir::value& source : g.sources()) bytes += source.constant().bytes().size();
  });
  return std::max(bytes, m.source_bytes);
}

/// Starts a model that nobody asked to run, within `slack` times the limits on memory and loops.
inline run_function start_within_limits(const runnable& r, evaluator_options how, std::size_t slack = 1) {
  const std::size_t memory = slack * limits::working_memory(size_of(r.source));
  how.max_subgraph_runs = slack * limits::made_up_subgraph_runs;
  const memory_limit while_starting{memory};
  return [running = r.start(std::move(how)), memory](const named_tensors& inputs, std::uint64_t number) {
    const memory_limit while_running{memory};
    return running(inputs, number);
  };
}

}  // namespace graft::detail
