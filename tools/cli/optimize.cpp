#include <graft/onnx/save.hpp>
#include <graft/optimize.hpp>

#include "data_arguments.hpp"
#include "error_stage.hpp"
#include "extended.hpp"
#include "model_arguments.hpp"
#include "output_guard.hpp"
#include "reports.hpp"
#include "rule_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

class optimize_command final : public subcommand {
 public:
  void declare(const option_list& options) override {
    options.required("MODEL", "", input_path_, "The model to simplify");
    options.required("-o,--output", "OUT.onnx", output_path_, "Where to write the result");
    options.flag("--no-check", no_check_, "Do not run the model to compare its outputs before and after");
    options.flag("--external-data", saving_.external_data, "Write the weights to a file of their own");
    options.choice("--precision", {"fp16", "bf16"}, precision_,
                   "Store weights and compute products in 16 bits");
    options.repeated("--keep-float32", "GLOB", keep_float32_,
                     "Nodes or operators that --precision leaves alone");
    options.choice("--fake-quantize", {"fold", "to-qdq", "from-qdq"}, quantizers_,
                   "Convert FakeQuantize, QDQ and QONNX nodes, and store their weights as integers");
    rules_.declare(options);
    data_.declare(options);
    loading_.declare(options);
  }

  outcome run(const context& shared) override {
    if (no_check_ && data_.has_data())
      throw usage_error{"--data is only for the check, which --no-check switches off"};
    if (precision_.empty() && !keep_float32_.empty()) throw usage_error{"--keep-float32 needs --precision"};
    check_output(output_path_, ".onnx", {data_.path()});
    optimize_options options{.rules = rules_.open(shared),
                             .check = !no_check_,
                             .diagnostics = shared.diagnostics,
                             .keep_float32 = keep_float32_};
    if (!precision_.empty())
      options.precision = precision_ == "fp16" ? element_type::float16 : element_type::bfloat16;
    if (!quantizers_.empty()) {
      options.fake_quantize = quantizers_ == "fold"     ? fake_quantize_form::folded
                              : quantizers_ == "to-qdq" ? fake_quantize_form::to_qdq
                                                        : fake_quantize_form::from_qdq;
    }
    model m = loading_.load(input_path_, shared);
    options.checking = data_.open(interface_of(m), shared);
    const optimize_report report =
        with_stage("optimizing " + input_path_, [&] { return optimize(m, options, own().rewrites); });
    saving_.diagnostics = shared.diagnostics;
    const std::size_t written = save(m, output_path_, saving_);

    json object = to_json(report.rewrites);
    if (const std::optional<precision_report>& done = report.precision) {
      object.set("precision",
                 json::object(
                     {{"type", to_string(done->type)}, {"narrowed", done->narrowed}, {"kept", done->kept}}));
    }
    object.set("bytes_before", m.source_bytes);
    object.set("bytes_after", written);
    object.set("check", to_json(report.moved, report.check));
    object.set("output", output_path_);
    return {.text = text(report, "Bytes: ", m.source_bytes, " -> ", written, '\n'),
            .object = object,
            .doubt = no_check_ ? "" : doubt_in(report.check)};
  }

 private:
  std::string input_path_;
  std::string output_path_;
  std::string precision_;
  std::string quantizers_;
  std::vector<std::string> keep_float32_;
  bool no_check_ = false;
  save_options saving_;
  rule_arguments rules_;
  data_arguments data_;
  model_arguments loading_;
};

}  // namespace

std::unique_ptr<subcommand> make_optimize() { return std::make_unique<optimize_command>(); }

}  // namespace graft::cli
