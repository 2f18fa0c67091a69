#include "../jobs/compress_job.hpp"
#include "model_arguments.hpp"
#include "output_guard.hpp"
#include "report_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

class compress_command final : public subcommand {
 public:
  void declare(option_list& options) override {
    options.required("MODEL", "", model_path_, "The ONNX model");
    options.required("-o,--output", "OUT.graft", output_path_, "Where to write the program");
    job_.declare(options);
    report_.declare(options);
    loading_.declare(options);
  }

  outcome run(const context& shared) override {
    check_output(output_path_, ".graft", {model_path_, job_.data.path()});
    job_.check_usage();
    report_.check_path({model_path_, job_.data.path(), output_path_});
    if (is_program(model_path_)) fail("cannot compress ", model_path_, ": it is a program, not ONNX");
    auto [made, result] = job_.run(loading_.load(model_path_, shared), model_path_, shared);
    save(made, output_path_);
    result.text += text("Wrote ", output_path_, '\n');
    result.object.set("output", output_path_);
    report_.write(result, output_path_, file_size(made), shared);
    return result;
  }

 private:
  std::string model_path_;
  std::string output_path_;
  compress_job job_;
  report_arguments report_;
  model_arguments loading_;
};

}  // namespace

std::unique_ptr<subcommand> make_compress() { return std::make_unique<compress_command>(); }

}  // namespace graft::cli
