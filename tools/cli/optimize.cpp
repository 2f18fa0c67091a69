#include <graft/onnx/save.hpp>

#include "../jobs/optimize_job.hpp"
#include "model_arguments.hpp"
#include "output_guard.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

class optimize_command final : public subcommand {
 public:
  void declare(option_list& options) override {
    options.required("MODEL", "", input_path_, "The model to simplify");
    options.required("-o,--output", "OUT.onnx", output_path_, "Where to write the result");
    options.flag("--external-data", saving_.external_data, "Write the weights to a file of their own");
    job_.declare(options);
    loading_.declare(options);
  }

  outcome run(const context& shared) override {
    job_.check_usage();
    check_output(output_path_, ".onnx", {job_.data.path()});
    model m = loading_.load(input_path_, shared);
    outcome result = job_.run(m, input_path_, shared);
    saving_.diagnostics = shared.diagnostics;
    const std::size_t written = save(m, output_path_, saving_);
    result.text += text("Bytes: ", m.source_bytes, " -> ", written, '\n');
    result.object.set("bytes_before", m.source_bytes);
    result.object.set("bytes_after", written);
    result.object.set("output", output_path_);
    return result;
  }

 private:
  std::string input_path_;
  std::string output_path_;
  save_options saving_;
  optimize_job job_;
  model_arguments loading_;
};

}  // namespace

std::unique_ptr<subcommand> make_optimize() { return std::make_unique<optimize_command>(); }

}  // namespace graft::cli
