#pragma once

#include <graft/ir/model.hpp>

#include <string>
#include <utility>
#include <vector>

#include "../jobs/data_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {

/// The options of every subcommand that reads ONNX: `--input-shape`, `--set` and `--keep-overridable`.
class model_arguments {
 public:
  model_arguments() = default;
  /// Keeps the overridable inputs that the samples give, as a subcommand that only runs the model must.
  explicit model_arguments(const data_arguments& samples) : samples_{&samples} {}

  void declare(option_list& options);

  [[nodiscard]] model load(const std::string& path, const context& shared) const;

  /// An option that names an input applies to whichever of the two has it.
  [[nodiscard]] std::pair<model, model> load_both(const std::string& first, const std::string& second,
                                                  const context& shared) const;

  /// They are wrong usage on the program at `path`.
  void require_unused(const std::string& path) const;

 private:
  /// Passes over options for inputs that only the model at `other` has.
  [[nodiscard]] model load_beside(const std::string& path, const std::string& other,
                                  const context& shared) const;

  const data_arguments* samples_ = nullptr;
  std::vector<std::string> shapes_;
  std::vector<std::string> settings_;
  bool keep_overridable_ = false;
  bool trust_axis_names_ = false;
};

}  // namespace graft::cli
