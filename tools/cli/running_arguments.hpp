#pragma once

#include <graft/lower/options.hpp>
#include <graft/measure/runnable.hpp>
#include <graft/runtime/program.hpp>

#include <string>
#include <utility>

#include "model_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {

/// Whether the file is named or starts like a .graft program.
bool is_program(const std::string& path);

/// The options of every subcommand that runs ONNX or a program: `--device`, and those for reading ONNX.
class running_arguments {
 public:
  explicit running_arguments(const data_arguments& samples) : loading_{samples} {}

  void declare(const option_list& options);

  [[nodiscard]] runnable open(const std::string& path, const context& shared) const;

  /// Compiles ONNX without the catalogue, whose rules would make a wrong rewrite of either model in both.
  [[nodiscard]] std::pair<runnable, runnable> open_both(const std::string& first, const std::string& second,
                                                        const context& shared) const;

  /// Compiles ONNX at once.
  [[nodiscard]] program open_program(const std::string& path, const context& shared) const;

 private:
  [[nodiscard]] compile_options compiling(const context& shared) const;
  void require_onnx_options_unused(const std::string& path) const;

  std::string device_ = "cpu";
  bool exact_ = false;
  model_arguments loading_;
};

}  // namespace graft::cli
