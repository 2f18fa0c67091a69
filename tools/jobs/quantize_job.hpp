#pragma once

#include <graft/quant/quantize_options.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "activation_arguments.hpp"
#include "data_arguments.hpp"
#include "rule_arguments.hpp"

namespace graft::jobs {

class quantize_job {
 public:
  void declare(option_list& options);
  void check_usage() const;
  /// The page holds on to the float weights, so there is none unless it is wanted.
  outcome run(model& m, const std::string& name, bool wants_page, const context& shared) const;

  data_arguments data;
  activation_arguments activations;

 private:
  [[nodiscard]] bool has_blocks() const { return block_ != 0 || ratio_; }
  [[nodiscard]] bool is_static() const;
  [[nodiscard]] quantize_options options_for(const model& m, const context& shared) const;

  std::string mode_;
  std::size_t bits_ = 8;
  std::size_t block_ = 0;
  std::string scales_;
  std::vector<std::string> exclude_;
  std::vector<std::string> bits_for_;
  std::optional<double> min_sqnr_;
  std::optional<double> ratio_;
  bool no_feedback_ = false;
  bool no_check_ = false;
  rule_arguments rules_;
};

}  // namespace graft::jobs
