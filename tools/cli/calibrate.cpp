#include <graft/core/readable_size.hpp>
#include <graft/quant/statistics_file.hpp>

#include "../jobs/calibrate_job.hpp"
#include "model_arguments.hpp"
#include "output_guard.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

class calibrate_command final : public subcommand {
 public:
  void declare(option_list& options) override {
    options.required("MODEL", "", model_path_, "The ONNX model");
    options.required("-o,--output", "OUT.stats", output_path_, "Where to write the statistics");
    job_.declare(options);
    loading_.declare(options);
  }

  outcome run(const context& shared) override {
    check_output(output_path_, ".stats", {model_path_, job_.data.path()});
    job_.check_usage();
    const quant::statistics seen = job_.run(loading_.load(model_path_, shared), model_path_, shared);
    const std::size_t bytes = quant::save(seen, output_path_);
    return {text("Wrote ", output_path_, ": ", seen.tensors.size(), " tensors on ", seen.samples,
                 " samples, ", readable_size(bytes), '\n'),
            json::object({{"output", output_path_},
                          {"samples", seen.samples},
                          {"tensors", seen.tensors.size()},
                          {"bytes", bytes}})};
  }

 private:
  std::string model_path_;
  std::string output_path_;
  calibrate_job job_;
  model_arguments loading_;
};

}  // namespace

std::unique_ptr<subcommand> make_calibrate() { return std::make_unique<calibrate_command>(); }

}  // namespace graft::cli
