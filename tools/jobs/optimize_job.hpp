#pragma once

#include <string>
#include <vector>

#include "data_arguments.hpp"
#include "rule_arguments.hpp"

namespace graft::jobs {

class optimize_job {
 public:
  void declare(option_list& options);
  void check_usage() const;
  outcome run(model& m, const std::string& name, const context& shared) const;

  data_arguments data;

 private:
  std::string precision_;
  std::string quantizers_;
  std::vector<std::string> keep_float32_;
  bool no_check_ = false;
  rule_arguments rules_;
};

}  // namespace graft::jobs
