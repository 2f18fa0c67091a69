#pragma once

#include <memory>

#include "../jobs/job.hpp"

namespace graft::cli {

using namespace jobs;

/// Bad input is a `graft::error`, and wrong usage a `usage_error`, which ends the command with status 2.
class subcommand {
 public:
  virtual ~subcommand() = default;

  /// Binds its options to its members. `--threads`, `--quiet` and `--json` are added for it.
  virtual void declare(option_list& options) = 0;
  virtual outcome run(const context& shared) = 0;
};

// Each is defined in the file of its name, and listed in subcommand_list.hpp.
std::unique_ptr<subcommand> make_inspect();
std::unique_ptr<subcommand> make_optimize();
std::unique_ptr<subcommand> make_rules();
std::unique_ptr<subcommand> make_quantize();
std::unique_ptr<subcommand> make_calibrate();
std::unique_ptr<subcommand> make_compress();
std::unique_ptr<subcommand> make_compile();
std::unique_ptr<subcommand> make_export();
std::unique_ptr<subcommand> make_run();
std::unique_ptr<subcommand> make_compare();
std::unique_ptr<subcommand> make_bench();

}  // namespace graft::cli
