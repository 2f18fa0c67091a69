#pragma once

#include <graft/pattern/rewrite_options.hpp>

#include <span>
#include <string>
#include <vector>

#include "extended.hpp"
#include "job.hpp"

namespace graft::jobs {

/// The option `--explain`.
class explain_argument {
 public:
  void declare(option_list& options);

  /// Has `options` say why the chosen rules miss. It then refers to `shared` and to this object.
  void attach(rewrite_options& options, const context& shared,
              std::span<const pattern::rule_info* const> known) const;

 private:
  std::vector<std::string> explained_;
};

/// The options of every subcommand that applies the catalogue: `--enable`, `--disable`, `--exact`,
/// `--growth-limit` and `--explain`.
class rule_arguments {
 public:
  void declare(option_list& options);

  /// The result refers to `shared` and to this object.
  [[nodiscard]] rewrite_options open(
      const context& shared, std::span<const pattern::rule_info* const> known = rewrite_rules()) const;

 private:
  rewrite_options chosen_;
  explain_argument explain_;
};

json to_json(const rewrite_report& report);

}  // namespace graft::jobs
