#include "running_arguments.hpp"

#include <graft/lower/runnable.hpp>

#include "../jobs/extended.hpp"

namespace graft::cli {

void running_arguments::declare(option_list& options) {
  device_.declare(options);
  loading_.declare(options);
}

runnable running_arguments::open(const std::string& path, const context& shared) const {
  if (is_program(path)) return runnable_of(open_program(path, shared));
  return compiled(loading_.load(path, shared), device_.open(shared));
}

program running_arguments::open_program(const std::string& path, const context& shared) const {
  if (!is_program(path)) return device_.compile_to_run(loading_.load(path, shared), path, shared);
  device_.require_unused(path);
  loading_.require_unused(path);
  return open_extended(path, shared.pool);
}

}  // namespace graft::cli
