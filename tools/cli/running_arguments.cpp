#include "running_arguments.hpp"

#include <graft/lower/runnable.hpp>

#include <filesystem>
#include <fstream>

#include "error_stage.hpp"
#include "extended.hpp"

namespace graft::cli {
namespace {

runnable runnable_of(const program& p) {
  runnable made = as_runnable(p);
  if (!p.listing().source.graph.empty()) made.recover = [p] { return std::optional{export_extended(p)}; };
  return made;
}

}  // namespace

bool is_program(const std::string& path) {
  if (path.ends_with(".graft")) return true;
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(code::file_magic.size(), '\0');
  std::ifstream{path, std::ios::binary}.read(start.data(), std::ssize(start));
  return start == code::file_magic;
}

void running_arguments::declare(const option_list& options) {
  options.choice("--device", {"cpu", "reference"}, device_,
                 "With reference, ONNX runs node by node on the plain kernels (default: cpu)");
  options.flag("--exact", exact_, "Run ONNX without the rules that may round differently");
  loading_.declare(options);
}

runnable running_arguments::open(const std::string& path, const context& shared) const {
  if (is_program(path)) return runnable_of(open_program(path, shared));
  return compiled(loading_.load(path, shared), compiling(shared));
}

std::pair<runnable, runnable> running_arguments::open_both(const std::string& first,
                                                           const std::string& second,
                                                           const context& shared) const {
  compile_options options = compiling(shared);
  options.optimize = false;
  options.passes.rewrites = {};  // Or a wrong one would spoil both sides alike.
  options.passes.widen_halves = false;
  if (is_program(first) && is_program(second)) return {open(first, shared), open(second, shared)};
  if (!is_program(first) && !is_program(second)) {
    auto [a, b] = loading_.load_both(first, second, shared);
    return {compiled(std::move(a), options), compiled(std::move(b), options)};
  }
  const auto open_one = [&](const std::string& path) {
    return is_program(path) ? runnable_of(open_extended(path, shared.pool))
                            : compiled(loading_.load(path, shared), options);
  };
  return {open_one(first), open_one(second)};
}

program running_arguments::open_program(const std::string& path, const context& shared) const {
  if (is_program(path)) {
    require_onnx_options_unused(path);
    return open_extended(path, shared.pool);
  }
  model m = loading_.load(path, shared);
  try {
    return compile(std::move(m), compiling(shared));
  } catch (const error& e) {
    throw while_compiling(path, e);
  }
}

compile_options running_arguments::compiling(const context& shared) const {
  compile_options options = device_ == reference_device_name ? reference_options() : extended({});
  options.passes.rules.pool = &shared.pool;
  options.passes.diagnostics = shared.warnings_only();
  options.passes.rules.exact_only = exact_;
  options.keep = debug_info::names;
  return options;
}

void running_arguments::require_onnx_options_unused(const std::string& path) const {
  if (device_ == reference_device_name)
    throw usage_error{text("--device is only for ONNX, and ", path, " is compiled already")};
  if (exact_) throw usage_error{text("--exact is only for ONNX, and ", path, " is compiled already")};
  loading_.require_unused(path);
}

}  // namespace graft::cli
