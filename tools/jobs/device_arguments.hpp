#pragma once

#include <graft/lower/options.hpp>
#include <graft/measure/runnable.hpp>
#include <graft/runtime/program.hpp>

#include <string>

#include "job.hpp"

namespace graft::jobs {

/// The options of every job that compiles ONNX only to run it: `--device` and `--exact`.
class device_arguments {
 public:
  void declare(option_list& options);

  [[nodiscard]] compile_options open(const context& shared) const;
  [[nodiscard]] program compile_to_run(model m, const std::string& name, const context& shared) const;

  /// They are wrong usage on the program of this name.
  void require_unused(const std::string& name) const;

 private:
  std::string device_ = "cpu";
  bool exact_ = false;
};

/// With the graph behind it, if that was kept.
runnable runnable_of(const program& p);

}  // namespace graft::jobs
