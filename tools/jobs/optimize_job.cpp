#include "optimize_job.hpp"

#include <graft/optimize.hpp>

#include "error_stage.hpp"
#include "reports.hpp"

namespace graft::jobs {

void optimize_job::declare(option_list& options) {
  options.flag("--no-check", no_check_, "Do not run the model to compare its outputs before and after");
  options.choice("--precision", {"fp16", "bf16"}, precision_,
                 "Store weights and compute products in 16 bits");
  options.repeated("--keep-float32", "GLOB", keep_float32_,
                   "Nodes or operators that --precision leaves alone");
  options.choice("--fake-quantize", {"fold", "to-qdq", "from-qdq"}, quantizers_,
                 "Convert FakeQuantize, QDQ and QONNX nodes, and store their weights as integers");
  rules_.declare(options);
  data.declare(options);
}

void optimize_job::check_usage() const {
  if (no_check_ && data.has_data())
    throw usage_error{"--data is only for the check, which --no-check switches off"};
  if (precision_.empty() && !keep_float32_.empty()) throw usage_error{"--keep-float32 needs --precision"};
}

outcome optimize_job::run(model& m, const std::string& name, const context& shared) const {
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
  options.checking = data.open(interface_of(m), shared);
  const optimize_report report =
      with_stage("optimizing " + name, [&] { return optimize(m, options, own().rewrites); });

  json object = to_json(report.rewrites);
  if (const std::optional<precision_report>& done = report.precision) {
    object.set(
        "precision",
        json::object({{"type", to_string(done->type)}, {"narrowed", done->narrowed}, {"kept", done->kept}}));
  }
  object.set("check", to_json(report.moved, report.check));
  return {.text = to_string(report), .object = object, .doubt = no_check_ ? "" : doubt_in(report.check)};
}

}  // namespace graft::jobs
