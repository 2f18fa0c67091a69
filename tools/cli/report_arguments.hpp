#pragma once

#include <graft/report/page.hpp>

#include <optional>
#include <string>
#include <vector>

#include "subcommand.hpp"

namespace graft::cli {

/// The option `--report`.
class report_arguments {
 public:
  void declare(const option_list& options);

  [[nodiscard]] bool is_wanted() const { return path_.has_value(); }

  /// Call it before the work. It fails if the page cannot be written, or would replace one of these files.
  void check_path(std::vector<std::string> inputs_and_outputs);

  /// Writes the page, whole or not at all, and adds it to the outcome.
  void write(const page::draft& drafted, outcome& result) const;

 private:
  void require_harmless() const;

  std::optional<std::string> path_;
  std::vector<std::string> others_;
};

}  // namespace graft::cli
