#pragma once

#include <graft/quant/compress_options.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "compile_job.hpp"
#include "data_arguments.hpp"
#include "rule_arguments.hpp"

namespace graft::jobs {

class compress_job {
 public:
  void declare(option_list& options);
  void check_usage() const;
  [[nodiscard]] made_program run(const model& m, const std::string& name, const context& shared) const;

  data_arguments data;

 private:
  [[nodiscard]] bool allocates() const { return ratio_ || aims_at_sqnr(); }
  [[nodiscard]] bool has_bound() const { return min_sqnr_.value_or(0) != 0; }
  [[nodiscard]] bool aims_at_sqnr() const { return has_bound() && !error_ && !ratio_ && !closed_form_; }
  [[nodiscard]] decltype(compress_options::aim) aim() const;
  [[nodiscard]] compress_options options_for(const model& m, const context& shared) const;

  std::optional<double> error_;
  std::optional<double> ratio_;
  std::optional<double> min_sqnr_;
  std::optional<double> closed_form_;
  std::optional<double> tolerance_;
  std::size_t iterations_ = 0;
  std::vector<std::string> exclude_;
  bool strip_ = false;
  bool no_check_ = false;
  rule_arguments rules_;
};

}  // namespace graft::jobs
