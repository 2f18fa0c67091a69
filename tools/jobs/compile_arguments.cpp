#include "compile_arguments.hpp"

#include <graft/core/readable_size.hpp>

#include <cstdint>
#include <limits>

#include "extended.hpp"

namespace graft::jobs {

void compile_arguments::declare(option_list& options) {
  constexpr std::size_t largest = std::numeric_limits<std::int64_t>::max();
  options.flag("--strip", strip_, "Leave out the graph that export needs, and all names of nodes");
  options.choice("--precision", {"fp32", "fp16", "bf16"}, precision_,
                 "The type for mixed precision (default: fp32)");
  options.choice("--layout", {"nhwc", "nchw"}, layout_,
                 "Where convolutions keep their channels (default: nhwc)");
  options.choice("--device", {"cpu", "reference"}, chosen_.lowering.default_device,
                 "The device that is offered each node (default: cpu)");
  options.group("Passes and lowering");
  options.repeated("--on-reference", "OP", chosen_.lowering.on_reference,
                   "Run this operator on its plain kernel (repeats)");
  options.repeated("--enable", "RULE", chosen_.passes.rules.enable, "Switch an opt-in rule on");
  options.repeated("--disable", "RULE", chosen_.passes.rules.disable, "Switch a rule, variant or fusion off");
  options.flag("--exact", chosen_.passes.rules.exact_only, "Leave out the rules that may round differently");
  explain_.declare(options);
  options.repeated("--fuse", "OP", chosen_.passes.fusion.allowed,
                   "Let only these operators into elementwise clusters (repeats)");
  options.count("--min-cluster-size", 1, largest, chosen_.passes.fusion.min_cluster_size,
                "Leave smaller elementwise clusters unfused (default: 2)");
  options.flag("--no-optimize", no_optimize_, "Leave out the rules of optimize");
  options.flag("--no-expand", no_expand_, "Keep composite operators whole");
  options.flag("--no-clean-up", no_clean_up_, "Do not fold and merge nodes again after the passes");
  options.flag("--no-hoist", no_hoist_, "Compute on each run what could be computed at load");
  options.count("--cost-threshold", 1, largest, cost_threshold_,
                "The fewest multiply-adds that are worth another thread (default: 4000000)");
  options.count("--upper-cost-threshold", 1, largest, upper_cost_threshold_,
                "The multiply-adds at which a stream is cut (default: no limit)");
  options.count("--parallel-iterations", 1, 64, chosen_.lowering.parallel_iterations,
                "Cut a loop that carries no state into N that may run at once (default: 1)");
  options.flag("--no-merge-streams", no_merge_, "Do not keep cheap branches that exchange data together");
}

compile_options compile_arguments::open(const context& shared) const {
  compile_options options = extended(chosen_);
  options.optimize = !no_optimize_;
  options.keep = strip_ ? debug_info::none : debug_info::source;
  options.passes.channels_last = layout_ == "nhwc";
  options.passes.precision = precision_ == "fp16"   ? element_type::float16
                             : precision_ == "bf16" ? element_type::bfloat16
                                                    : element_type::float32;
  options.passes.rules.pool = &shared.pool;
  explain_.attach(options.passes.rules, shared, listed_rules());
  options.passes.diagnostics = shared.warnings_only();
  options.lowering.expand_composites = !no_expand_;
  options.lowering.clean_up = !no_clean_up_;
  options.lowering.hoist_invariants = !no_hoist_;
  options.lowering.streams = {cost_threshold_, upper_cost_threshold_, !no_merge_};
  return options;
}

std::string to_string(const plan_summary& plan) {
  return text("Steps: ", plan.steps, " on ", plan.streams, plan.streams == 1 ? " stream" : " streams",
              ", and ", plan.load_steps,
              " at load\nMemory between steps: ", readable_size(plan.planned_bytes), " planned, ",
              readable_size(plan.live_peak_bytes), " alive at most",
              plan.is_exact ? "\n" : ", if a batch is 1 and other free sizes are 128\n");
}

json to_json(const plan_summary& plan) {
  return json::object({{"steps", plan.steps},
                       {"load_steps", plan.load_steps},
                       {"streams", plan.streams},
                       {"planned_bytes", plan.planned_bytes},
                       {"live_peak_bytes", plan.live_peak_bytes},
                       {"is_exact", plan.is_exact}});
}

}  // namespace graft::jobs
