#pragma once

#include <graft/quant/statistics.hpp>

#include <optional>
#include <string>
#include <vector>

#include "data_arguments.hpp"
#include "rule_arguments.hpp"

namespace graft::jobs {

class calibrate_job {
 public:
  void declare(option_list& options);
  void check_usage() const;
  [[nodiscard]] quant::statistics run(const model& m, const std::string& name, const context& shared) const;

  data_arguments data;

 private:
  std::optional<std::string> shard_;
  std::vector<std::string> exclude_;
  rule_arguments rules_;
};

}  // namespace graft::jobs
