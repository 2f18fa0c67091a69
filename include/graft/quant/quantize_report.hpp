#pragma once

#include <graft/core/readable_size.hpp>
#include <graft/measure/comparison.hpp>
#include <graft/measure/verdict.hpp>
#include <graft/pattern/rewrite_options.hpp>
#include <graft/quant/quantize_options.hpp>
#include <graft/quant/report.hpp>
#include <graft/weights/report.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace graft {

/// What `quantize` did to each tensor, and what its check found.
struct quantize_report {
  quantize_mode mode = quantize_mode::weights;
  rewrite_report rewrites = {};
  /// Empty in the mode `weights`.
  std::optional<quant::report> activations = std::nullopt;
  /// The weights, but for those of integer layers.
  std::vector<weights::tensor_report> tensors = {};
  /// The SQNR of the rounding of those, by name.
  std::map<std::string, double> layer_weight_sqnr = {};
  int bits = 8;
  int opset_before = 0;
  int opset_after = 0;
  /// Of all the tensors that the model stores.
  std::size_t bytes_before = 0;
  std::size_t bytes_after = 0;
  /// Empty if the check was switched off.
  std::optional<comparison> moved = std::nullopt;
  /// The same with the rounding that ONNX Runtime's MatMulNBits adds to the data of products with stored
  /// codes. Empty if there are none of those, or no samples. The verdict covers both.
  std::optional<comparison> moved_when_fused = std::nullopt;
  /// Whether some samples were kept from calibration, and the figures come from those.
  bool held_out = false;
  /// Never a failure, which is an error instead. It may well be "not checked".
  verdict check = {.unchecked = {"the check was switched off"}};

  [[nodiscard]] std::size_t count(weights::outcome what) const {
    return to_size(std::count_if(tensors.begin(), tensors.end(),
                                 [&](const weights::tensor_report& t) { return t.what == what; }));
  }
};

namespace detail {

inline std::string describe_rounding(const weights::tensor_report& t, int usual_bits) {
  if (!t.sqnr) return weights::why_not_rounded(t);
  return text(is_finite(*t.sqnr) ? decibels(*t.sqnr) : "exact", ", ",
              t.bits && *t.bits != usual_bits ? text(*t.bits, " bits, ") : "",
              t.block != 0 ? text("blocks of ", t.block, " along axis ", t.axis.value_or(0))
              : t.axis     ? text("scales on axis ", *t.axis)
                           : "one scale");
}

}  // namespace detail

/// Each line ends in a newline.
inline std::string to_string(const quantize_report& report) {
  const bool has_blocks = std::any_of(report.tensors.begin(), report.tensors.end(),
                                      [](const weights::tensor_report& t) { return t.block != 0; });
  std::string out = to_string(report.rewrites);
  if (report.activations) out += to_string(*report.activations);
  if (!report.activations || !report.tensors.empty()) {
    out += text("Quantized ", report.count(weights::outcome::quantized), " of ", report.tensors.size(),
                report.activations ? " other" : "", " tensors to ", report.bits, " bits",
                report.bits < 8 && !has_blocks ? " (each code still takes 8)" : "", '\n');
  }
  for (const weights::tensor_report& t : report.tensors)
    out += text("  ", weights::label_of(t), ": ", detail::describe_rounding(t, report.bits), '\n');
  if (report.opset_after != report.opset_before)
    out += text("Raised the opset from ", report.opset_before, " to ", report.opset_after, '\n');
  out += text("Stored tensors: ", readable_size(report.bytes_before), " -> ",
              readable_size(report.bytes_after), '\n');
  if (!report.activations && !has_blocks) {
    out +=
        "This mode saves time where reading the weights is the cost, as for one token. Large batches and "
        "convolutions gain from the static and dynamic modes.\n";
  }
  if (report.held_out) out += "The figures come from samples that were held out.\n";
  if (!report.moved) return text(out, "not checked: ", report.check.unchecked[0], '\n');
  out += to_string(*report.moved);
  if (const auto fused = report.moved_when_fused ? report.moved_when_fused->worst_sqnr() : std::nullopt) {
    out += text("With the data of weight-only products rounded to 8 bits, as in ONNX Runtime: ",
                detail::decibels(*fused), '\n');
  }
  return text(out, "Check: ", report.check.explained(), '\n');
}

}  // namespace graft
