#pragma once

#include <graft/quant/report.hpp>
#include <graft/quant/settings.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "subcommand.hpp"

namespace graft::cli {

/// The options of `quantize` that only its static mode has.
class activation_arguments {
 public:
  void declare(const option_list& options);

  [[nodiscard]] bool has_statistics() const { return !statistics_.empty(); }
  [[nodiscard]] const std::vector<std::string>& statistics_paths() const { return statistics_; }

  /// For the other modes.
  void require_none() const;

  [[nodiscard]] quant::settings open() const;

 private:
  std::string calibrator_;
  std::optional<double> percentile_;
  std::vector<std::string> statistics_;
  std::string type_;
  std::size_t bits_ = 0;
  std::string shown_stage_;
  bool power_of_two_ = false;
  bool simulate_ = false;
  bool no_equalization_ = false;
  bool no_smoothing_ = false;
  bool no_bias_correction_ = false;
};

json to_json(const quant::report& report);

}  // namespace graft::cli
