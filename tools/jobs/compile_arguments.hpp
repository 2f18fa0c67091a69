#pragma once

#include <graft/lower/options.hpp>
#include <graft/lower/summary.hpp>

#include <cstddef>
#include <string>

#include "job.hpp"
#include "rule_arguments.hpp"

namespace graft::jobs {

/// The options that steer the passes and lowering.
class compile_arguments {
 public:
  void declare(option_list& options);

  /// The result refers to `shared` and to this object.
  [[nodiscard]] compile_options open(const context& shared) const;

 private:
  compile_options chosen_;
  explain_argument explain_;
  std::string layout_ = "nhwc";
  std::string precision_ = "fp32";
  std::size_t cost_threshold_ = stream_options{}.cost_threshold;
  std::size_t upper_cost_threshold_ = stream_options{}.upper_cost_threshold;
  bool strip_ = false;
  bool no_optimize_ = false;
  bool no_expand_ = false;
  bool no_clean_up_ = false;
  bool no_hoist_ = false;
  bool no_merge_ = false;
};

std::string to_string(const plan_summary& plan);
json to_json(const plan_summary& plan);

}  // namespace graft::jobs
