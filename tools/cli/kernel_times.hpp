#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/runtime/program.hpp>
#include <graft/runtime/roofline.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "../jobs/json.hpp"

namespace graft::cli {

using jobs::json;

/// As in "12.345 ms".
std::string milliseconds(double ms);

/// Where the time of one run goes, the most first. Each step counts with its fastest run, which other work on
/// the machine disturbs least, and on one thread with no more than its processor time.
class kernel_times {
 public:
  struct settings {
    std::size_t runs = 1;
    bool by_step = false;
    bool roofline = false;  ///< Measures the processor's limits, and holds each row to them.
  };

  using observer = std::function<void(const step_report&)>;

  /// `start` makes a session with that observer, and returns what makes one run of it.
  kernel_times(const program& p, function_ref<std::function<void()>(observer)> start, thread_pool& pool,
               settings wanted);

  [[nodiscard]] std::string to_text() const;
  /// Sets `kernels`, and for a roofline `peaks` and `share_of_limit`.
  void add_to(json& object) const;

 private:
  struct row {
    std::string op;
    std::string device;
    std::string kernel;
    std::string step;  ///< Its name and shapes. Empty for a whole kernel.
    std::size_t calls = 0;
    double ms = 0;
    double multiply_adds = 0;
    std::size_t bytes = 0;
    double arithmetic_limit_ms = 0;  ///< The least time of those calls that arithmetic limits,
    double memory_limit_ms = 0;      ///< and of the others.

    void add_figures(const row& other);
    [[nodiscard]] double share_of_limit() const;
    [[nodiscard]] const char* limit() const;
  };

  [[nodiscard]] row limits_of(const step_work& work, std::size_t weights_of_run) const;
  [[nodiscard]] row total() const;

  std::optional<simd::peak_rates> peaks_;
  std::vector<row> rows_;
};

}  // namespace graft::cli
