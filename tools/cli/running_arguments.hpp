#pragma once

#include <graft/measure/runnable.hpp>
#include <graft/runtime/program.hpp>

#include <string>

#include "../jobs/device_arguments.hpp"
#include "model_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {

/// The options of every subcommand that runs ONNX or a program: `--device`, and those for reading ONNX.
class running_arguments {
 public:
  explicit running_arguments(const data_arguments& samples) : loading_{samples} {}

  void declare(option_list& options);

  [[nodiscard]] runnable open(const std::string& path, const context& shared) const;

  /// Compiles ONNX at once.
  [[nodiscard]] program open_program(const std::string& path, const context& shared) const;

 private:
  device_arguments device_;
  model_arguments loading_;
};

}  // namespace graft::cli
