#include <graft/core/readable_size.hpp>
#include <graft/onnx/save.hpp>

#include "../jobs/error_stage.hpp"
#include "../jobs/extended.hpp"
#include "output_guard.hpp"
#include "subcommand.hpp"
#include "terminal.hpp"

namespace graft::cli {
namespace {

class export_command final : public subcommand {
 public:
  void declare(option_list& options) override {
    options.required("PROGRAM", "", input_path_, "A .graft program that was not stripped");
    options.required("-o,--output", "OUT.onnx", output_path_, "Where to write the model");
    options.flag("--external-data", saving_.external_data, "Write the weights to a file of their own");
  }

  outcome run(const context& shared) override {
    check_output(output_path_, ".onnx", {input_path_});
    const program p = open_extended(input_path_, shared.pool);
    const model m = with_stage("exporting " + input_path_, [&] { return export_extended(p, &shared.pool); });
    saving_.diagnostics = shared.diagnostics;
    const std::size_t written = save(m, output_path_, saving_);
    return {text("Wrote ", printable(output_path_), ": ", readable_size(written), ", opset ", m.opset, '\n'),
            json::object({{"output", output_path_}, {"bytes", written}, {"opset", m.opset}})};
  }

 private:
  std::string input_path_;
  std::string output_path_;
  save_options saving_;
};

}  // namespace

std::unique_ptr<subcommand> make_export() { return std::make_unique<export_command>(); }

}  // namespace graft::cli
