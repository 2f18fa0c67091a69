#include "../jobs/compile_job.hpp"
#include "model_arguments.hpp"
#include "output_guard.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

class compile_command final : public subcommand {
 public:
  void declare(option_list& options) override {
    options.required("MODEL", "", input_path_, "An ONNX model");
    options.required("-o,--output", "OUT.graft", output_path_, "Where to write the program");
    job_.declare(options);
    loading_.declare(options);
  }

  outcome run(const context& shared) override {
    check_output(output_path_, ".graft", {input_path_, job_.data.path()});
    job_.check_usage();
    if (is_program(input_path_)) fail("cannot compile ", input_path_, ": it is a program, not ONNX");
    model m = loading_.load(input_path_, shared);
    const std::size_t bytes_before = m.source_bytes;
    auto [made, result] = job_.run(std::move(m), input_path_, shared);
    if (!result.failure.empty()) return result;

    save(made, output_path_);
    const std::size_t written = file_size(made);
    result.text += text("Bytes: ", bytes_before, " -> ", written, '\n');
    result.object.set("output", output_path_);
    result.object.set("bytes_before", bytes_before);
    result.object.set("bytes_after", written);
    return result;
  }

 private:
  std::string input_path_;
  std::string output_path_;
  compile_job job_;
  model_arguments loading_;
};

}  // namespace

std::unique_ptr<subcommand> make_compile() { return std::make_unique<compile_command>(); }

}  // namespace graft::cli
