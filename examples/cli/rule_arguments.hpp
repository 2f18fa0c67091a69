#pragma once

#include <graft/pattern/rewrite_options.hpp>

#include <string>
#include <vector>

#include "subcommand.hpp"

namespace graft::cli {

/// The options of every subcommand that applies the catalogue: `--enable`, `--disable`, `--exact`,
/// `--growth-limit` and `--explain`.
class rule_arguments {
 public:
  void declare(const option_list& options);

  /// The result refers to `shared` and to this object.
  [[nodiscard]] rewrite_options open(const context& shared) const;

 private:
  rewrite_options chosen_;
  std::vector<std::string> explained_;
};

json to_json(const rewrite_report& report);

}  // namespace graft::cli
