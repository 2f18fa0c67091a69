#pragma once

#include <graft/measure/compare_options.hpp>
#include <graft/runtime/program.hpp>

#include <cstddef>
#include <string>
#include <vector>

#include "json.hpp"

namespace graft::cli {

/// As in "12.345 ms".
std::string milliseconds(double ms);

/// Where the time of one run goes, the most first. Each step counts with its fastest run, which other work on
/// the machine disturbs least.
class kernel_times {
 public:
  kernel_times(const program& p, const named_tensors& inputs, const compare_options& how, std::size_t runs,
               bool by_step);

  [[nodiscard]] std::string to_text() const;
  [[nodiscard]] json to_json() const;

 private:
  struct row {
    std::string op;
    std::string device;
    std::string kernel;
    std::string step;  ///< Its name and shapes. Empty for a whole kernel.
    std::size_t calls = 0;
    double ms = 0;
  };

  std::vector<row> rows_;
};

}  // namespace graft::cli
