#pragma once

#include <graft/report/page.hpp>

#include <optional>

#include "data_arguments.hpp"
#include "device_arguments.hpp"

namespace graft::jobs {

class compare_job {
 public:
  void declare(option_list& options);
  void check_usage() const;
  [[nodiscard]] outcome run(const page::subject& first, const page::subject& second,
                            const context& shared) const;

  data_arguments data;

 private:
  [[nodiscard]] runnable open(const page::subject& side, const context& shared) const;

  std::optional<double> min_sqnr_;
  device_arguments device_;
};

}  // namespace graft::jobs
