#pragma once

#include <graft/quant/report.hpp>
#include <graft/quant/settings.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "job.hpp"

namespace graft::jobs {

/// The options of `quantize` that only its static mode has.
class activation_arguments {
 public:
  void declare(option_list& options);

  [[nodiscard]] bool has_statistics() const { return !statistics_.empty() || gathered_; }
  [[nodiscard]] const std::vector<std::string>& statistics_paths() const { return statistics_; }

  /// In the place of `--stats`.
  void use(std::shared_ptr<const quant::statistics> gathered) { gathered_ = std::move(gathered); }

  /// For the other modes.
  void require_none() const;

  [[nodiscard]] quant::settings open(const context& shared) const;

 private:
  std::string calibrator_;
  std::optional<double> percentile_;
  std::vector<std::string> statistics_;
  std::shared_ptr<const quant::statistics> gathered_;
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

}  // namespace graft::jobs
