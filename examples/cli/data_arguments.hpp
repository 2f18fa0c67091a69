#pragma once

#include <graft/ir/interface.hpp>
#include <graft/measure/compare_options.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "subcommand.hpp"

namespace graft::cli {

/// The options of every subcommand that runs a model: `--data`, `--batch`, `--carry` and `--seed`.
class data_arguments {
 public:
  void declare(const option_list& options);

  [[nodiscard]] bool has_data() const { return path_.has_value(); }
  /// Empty without `--data`.
  [[nodiscard]] std::string path() const { return path_.value_or(""); }

  /// The samples, if any, and how to run on them, for a model with this interface. For
  /// `calibration`, a batch is cut into single rows where the model allows it.
  [[nodiscard]] compare_options open(const model_interface& ports, const context& shared,
                                     bool calibration = false) const;

 private:
  std::optional<std::string> path_;
  std::size_t batch_ = 0;
  std::vector<std::string> carries_;
  std::size_t seed_ = 0;
};

}  // namespace graft::cli
