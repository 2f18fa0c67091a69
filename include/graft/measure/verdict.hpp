#pragma once

#include <graft/measure/comparison.hpp>

#include <optional>
#include <string>
#include <vector>

namespace graft {

/// A lossless step fails below this many dB.
inline constexpr double lossless_sqnr = 80;
/// A lossy step earns a warning below this many dB.
inline constexpr double worrying_sqnr = 20;

/// What a comparison means for the step that it checked.
struct verdict {
  std::vector<std::string> failures = {};  ///< With any of these, the model must not be written.
  std::vector<std::string> warnings = {};
  std::vector<std::string> unchecked = {};

  [[nodiscard]] bool failed() const { return !failures.empty(); }
  /// Not the opposite of `failed`: a check never passes by default.
  [[nodiscard]] bool passed() const { return failures.empty() && unchecked.empty(); }

  /// "passed", "failed" or "not checked".
  friend std::string to_string(const verdict& v) {
    return v.failed() ? "failed" : v.passed() ? "passed" : "not checked";
  }
};

namespace detail {

inline verdict open_verdict(const comparison& found) {
  verdict result{.unchecked = found.unchecked()};
  if (!found.breakdown.empty()) result.failures.push_back(text("the changed model fails: ", found.breakdown));
  return result;
}

inline std::string shortfall(const output_error& output, double least) {
  if (!output.sqnr || *output.sqnr >= least) return {};
  return text("is at ", decibels(*output.sqnr), ", under ", least, " dB");
}

inline std::string lossless_fault(const output_error& output) {
  if (!output.mismatch.empty()) return text("changed: ", output.mismatch);
  if (output.moved_non_finite > 0)
    return text("has a NaN or an infinity in ", output.moved_non_finite, " other places");
  if (!is_float(output.type) && output.equal != output.elements)
    return text("differs in ", output.elements - output.equal, " of ", output.elements, " elements");
  return shortfall(output, lossless_sqnr);
}

}  // namespace detail

/// For a step that should change nothing but rounding. Compare with `compare_options::lossless` set.
inline verdict judge_lossless(const comparison& found) {
  verdict result = detail::open_verdict(found);
  for (const output_error& output : found.outputs) {
    if (const std::string fault = detail::lossless_fault(output); !fault.empty())
      result.failures.push_back(text("the output '", output.name, "' ", fault));
  }
  for (const output_error& input : found.tie_inputs) {
    if (const std::string fault = detail::lossless_fault(input); !fault.empty())
      result.failures.push_back(text(input.name, ' ', fault));
  }
  return result;
}

/// For a step that gives up accuracy. It fails on new non-finite outputs, and on an output under `min_sqnr`,
/// which is an error to ask of made-up inputs.
inline verdict judge_lossy(const comparison& found, std::optional<double> min_sqnr = std::nullopt) {
  require(!min_sqnr || found.made_up_runs == 0, "a minimum SQNR needs samples");
  verdict result = detail::open_verdict(found);
  for (const output_error& output : found.outputs) {
    const std::string subject = text("the output '", output.name, "' ");
    if (output.new_non_finite > 0) {
      result.failures.push_back(
          text(subject, "has ", output.new_non_finite, " new NaN or infinite elements"));
    } else if (min_sqnr && output.reshaped_runs > 0) {
      result.failures.push_back(text(subject, "cannot meet ", *min_sqnr, " dB: ", output.mismatch));
    } else if (const std::string unmet = min_sqnr ? detail::shortfall(output, *min_sqnr) : "";
               !unmet.empty()) {
      result.failures.push_back(subject + unmet);
    } else if (const std::string low = detail::shortfall(output, worrying_sqnr); !low.empty()) {
      result.warnings.push_back(text(subject, low, found.made_up_runs > 0 ? ", on made-up inputs" : ""));
    }
  }
  return result;
}

}  // namespace graft
