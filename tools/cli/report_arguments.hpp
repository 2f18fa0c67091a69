#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "subcommand.hpp"

namespace graft::cli {

/// The option `--report`.
class report_arguments {
 public:
  void declare(option_list& options);

  [[nodiscard]] bool is_wanted() const { return path_.has_value(); }

  /// Call it before the work. It fails if the page cannot be written, or would replace one of these files.
  void check_path(std::vector<std::string> inputs_and_outputs);

  /// If the page is wanted, writes it, whole or not at all, and adds it to the outcome.
  void write(outcome& result, const std::string& output, std::size_t bytes, const context& shared) const;

 private:
  void require_harmless() const;

  std::optional<std::string> path_;
  std::vector<std::string> others_;
};

}  // namespace graft::cli
