#pragma once

#include <graft/measure/compare_options.hpp>
#include <graft/runtime/session.hpp>

#include <chrono>
#include <ctime>
#include <vector>

namespace graft::cli {

class stopwatch {
 public:
  [[nodiscard]] double ms() const {
    return std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now() - start_}.count();
  }
  /// Of all threads together.
  [[nodiscard]] double cpu_ms() const {
    return static_cast<double>(std::clock() - cpu_start_) * 1000 / CLOCKS_PER_SEC;
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::clock_t cpu_start_ = std::clock();
};

double median(std::vector<double> figures);

/// The first sample, or without samples the first made-up inputs that the program takes.
named_tensors inputs_to_time(const program& p, session& running, const compare_options& how);

}  // namespace graft::cli
