#pragma once

#include <graft/passes/options.hpp>
#include <graft/runtime/device.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace graft {

/// How a function's steps are shared out among threads. Costs are in multiply-adds.
struct stream_options {
  static constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

  /// The least work that is worth another thread. At 1 each branch has its own stream, and at `unlimited`
  /// there is only one. Kernels share out their own loops too, so a branch pays only if it is long.
  std::uint64_t cost_threshold = 4'000'000;
  /// A stream that costs this much takes no more steps.
  std::uint64_t upper_cost_threshold = unlimited;
  /// Keeps cheap branches that exchange data on one stream.
  bool merge_interdependent = true;
};

/// How a graph becomes a program, once the passes are done.
struct lowering_options {
  /// Spells out composite operators, such as ReduceL1, in simpler ones that have tuned kernels.
  bool expand_composites = true;
  /// Folds constants, and removes dead and repeated nodes, once more after the passes.
  bool clean_up = true;
  /// Into how many loops, which may run at once, a Loop or Scan is cut if it carries no state.
  std::size_t parallel_iterations = 1;
  /// Computes at load what is the same on every run.
  bool hoist_invariants = true;
  /// Your own, which are offered each node first, in this order.
  std::vector<device> devices = {};
  /// The device for the nodes that yours decline: "cpu" or "reference". What it declines goes to "reference".
  std::string default_device = "cpu";
  /// Operators, by name, that go to "reference" whichever device would take them.
  std::vector<std::string> on_reference = {};
  stream_options streams = {};
};

/// What a program holds besides what running needs.
enum class debug_info : std::uint8_t {
  none,
  names,   ///< Of nodes and values, for errors and timings.
  source,  ///< The names, and the graph that `export_model` gives back.
};

/// For `compile`.
struct compile_options {
  /// Without it the catalogue's rules do not apply, only variants, fusions and your own.
  bool optimize = true;
  /// Your own passes and rules, the instruments, the diagnostic sink and the pool.
  pass_options passes = {};
  lowering_options lowering = {};
  debug_info keep = debug_info::source;
};

/// Each node as it is written, on its reference kernel. This is what the tuned kernels are held against.
inline compile_options reference_options() {
  compile_options options{.optimize = false};
  options.passes.channels_last = false;
  options.passes.rules.rewrite_limit = 0;
  options.lowering.expand_composites = false;
  options.lowering.clean_up = false;
  options.lowering.default_device = reference_device_name;
  return options;
}

}  // namespace graft
