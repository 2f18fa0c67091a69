#pragma once

#include <graft/core/diagnostics.hpp>
#include <graft/core/thread_pool.hpp>

#include <memory>
#include <string>

#include "command_line.hpp"
#include "json.hpp"

namespace graft::cli {

/// What every subcommand is given.
struct context {
  thread_pool& pool;
  diagnostic_sink diagnostics;  ///< To standard error. `--quiet` drops notes and keeps warnings.

  /// Passes warnings on, and drops the notes of which rule fired how often.
  [[nodiscard]] diagnostic_sink warnings_only() const {
    return [this](const diagnostic& d) {
      if (d.level == severity::warning) emit(diagnostics, d);
    };
  }
};

/// What a subcommand has to say. One of the two forms goes to standard output.
struct outcome {
  std::string text;
  json object;
  bool is_the_product = false;  ///< Nothing else was made, so `--quiet` keeps the text.
  std::string failure = {};     ///< If not empty, a check failed: this is the message, and the status is 1.
  std::string doubt = {};  ///< Why the check did not pass. It becomes a warning where `text` is not printed.
};

/// Bad input is a `graft::error`, and wrong usage a `usage_error`.
class subcommand {
 public:
  virtual ~subcommand() = default;

  /// Binds its options to its members. `--threads`, `--quiet` and `--json` are added for it.
  virtual void declare(const option_list& options) = 0;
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
