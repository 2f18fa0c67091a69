#pragma once

#include <memory>
#include <optional>
#include <string>

#include "../jobs/options.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace graft::cli {

using namespace jobs;

/// Keeps CLI11, which is slow to compile, in one source file.
class command_line {
 public:
  command_line(const char* description, const char* examples, const std::string& version);
  command_line(const command_line&) = delete;
  command_line& operator=(const command_line&) = delete;
  ~command_line();

  void add_subcommand(const char* name, const char* summary, const char* examples,
                      const option_list& options);

  /// Returns the text to print if help or the version was asked for. Throws `usage_error`.
  std::optional<std::string> parse(int argc, const char* const* argv);

  /// The subcommand that `parse` found.
  [[nodiscard]] std::string chosen() const;

 private:
  std::unique_ptr<CLI::App> app_;
};

}  // namespace graft::cli
