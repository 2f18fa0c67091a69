#include <graft/core/readable_size.hpp>
#include <graft/onnx/save.hpp>

#include <cmath>

#include "../jobs/quantize_job.hpp"
#include "model_arguments.hpp"
#include "output_guard.hpp"
#include "report_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

class quantize_command final : public subcommand {
 public:
  void declare(option_list& options) override {
    options.required("MODEL", "", model_path_, "The ONNX model");
    options.required("-o,--output", "OUT.onnx", output_path_, "Where to write the result; may be MODEL");
    job_.declare(options);
    report_.declare(options);
    options.flag("--external-data", saving_.external_data, "Write the weights to a file of their own");
    loading_.declare(options);
  }

  outcome run(const context& shared) override {
    job_.check_usage();
    std::vector<std::string> files = job_.activations.statistics_paths();
    files.push_back(job_.data.path());
    check_output(output_path_, ".onnx", files);
    files.insert(files.end(), {model_path_, output_path_, output_path_ + ".data"});
    report_.check_path(std::move(files));
    model m = loading_.load(model_path_, shared);
    const std::size_t bytes_before = m.source_bytes;
    outcome result = job_.run(m, model_path_, report_.is_wanted(), shared);
    saving_.diagnostics = shared.diagnostics;
    const std::size_t bytes_after = save(m, output_path_, saving_);

    const double ratio =
        std::round(100.0 * static_cast<double>(bytes_before) / static_cast<double>(bytes_after)) / 100;
    result.text += text("Wrote ", output_path_, ": ", readable_size(bytes_before), " -> ",
                        readable_size(bytes_after), " (", ratio, " to 1)\n");
    result.object.set("output", output_path_);
    result.object.set("bytes_before", bytes_before);
    result.object.set("bytes_after", bytes_after);
    report_.write(result, output_path_, bytes_after, shared);
    return result;
  }

 private:
  std::string model_path_;
  std::string output_path_;
  save_options saving_;
  quantize_job job_;
  report_arguments report_;
  model_arguments loading_;
};

}  // namespace

std::unique_ptr<subcommand> make_quantize() { return std::make_unique<quantize_command>(); }

}  // namespace graft::cli
