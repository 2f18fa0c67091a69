#include "device_arguments.hpp"

#include <graft/lower/runnable.hpp>

#include "error_stage.hpp"
#include "extended.hpp"

namespace graft::jobs {

void device_arguments::declare(option_list& options) {
  options.group("Running");
  options.choice("--device", {"cpu", "reference"}, device_,
                 "With reference, ONNX runs node by node on the plain kernels (default: cpu)");
  options.flag("--exact", exact_, "Run ONNX without the rules that may round differently");
}

compile_options device_arguments::open(const context& shared) const {
  compile_options options = device_ == reference_device_name ? reference_options() : extended({});
  options.passes.rules.pool = &shared.pool;
  options.passes.diagnostics = shared.warnings_only();
  options.passes.rules.exact_only = exact_;
  options.keep = debug_info::names;
  return options;
}

program device_arguments::compile_to_run(model m, const std::string& name, const context& shared) const {
  try {
    return compile(std::move(m), open(shared));
  } catch (const error& e) {
    throw while_compiling(name, e);
  }
}

void device_arguments::require_unused(const std::string& name) const {
  if (device_ == reference_device_name)
    throw usage_error{text("--device is only for ONNX, and ", name, " is compiled already")};
  if (exact_) throw usage_error{text("--exact is only for ONNX, and ", name, " is compiled already")};
}

runnable runnable_of(const program& p) {
  runnable made = as_runnable(p);
  if (!p.listing().source.graph.empty()) made.recover = [p] { return std::optional{export_extended(p)}; };
  return made;
}

}  // namespace graft::jobs
