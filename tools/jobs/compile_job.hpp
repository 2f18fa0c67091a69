#pragma once

#include <graft/compile.hpp>

#include <optional>
#include <string>

#include "compile_arguments.hpp"
#include "data_arguments.hpp"

namespace graft::jobs {

struct made_program {
  program made;
  outcome said;
};

class compile_job {
 public:
  void declare(option_list& options);
  void check_usage() const;
  /// The program must not be used if the outcome is a failure.
  [[nodiscard]] made_program run(model m, const std::string& name, const context& shared) const;

  data_arguments data;

 private:
  /// Leaves in `m` the model that the program stands for.
  program compile_naming(model& m, const std::string& name, const compile_options& options) const;
  [[nodiscard]] program_check check(const model& m, const program& made, const compile_options& options,
                                    const context& shared) const;

  std::optional<std::string> function_;
  std::optional<std::string> graph_folder_;
  bool time_passes_ = false;
  bool no_check_ = false;
  compile_arguments compiling_;
};

}  // namespace graft::jobs
