#pragma once

#include <graft/measure/verdict.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

namespace graft {
namespace detail {

/// A rewrite may round this much worse than a flipped last bit does, as when it reorders a long sum.
inline constexpr double noise_margin = 20;

/// An original that stays above this when it is disturbed explains no failure.
inline constexpr double noise_free_sqnr = lossless_sqnr + noise_margin;

inline verdict open_verdict(const comparison& found) {
  verdict result{.unchecked = found.unchecked()};
  if (!found.breakdown.empty()) result.failures.push_back(text("the changed model fails: ", found.breakdown));
  return result;
}

/// Calls `judge(subject, figure)` for the outputs, and for what stands in for the decisions.
template <class Judge>
void for_each_figure(const comparison& found, Judge judge) {
  for (const output_error& output : found.outputs) judge(text("the output '", output.name, "' "), output);
  for (const output_error& input : found.decision_inputs) judge(input.name + ' ', input);
}

inline std::string shortfall(const output_error& output, double least) {
  if (!output.sqnr || output.is_cache || *output.sqnr >= least) return {};
  return text("is at ", decibels(*output.sqnr), ", under ", std::round(least * 10) / 10, " dB");
}

/// Whether a flipped decision could be why a lossy result is bad.
inline bool looks_shifted(const comparison& found) {
  return std::ranges::any_of(found.outputs, [](const output_error& output) {
    return output.reshaped_runs > 0 || !shortfall(output, worrying_sqnr).empty();
  });
}

inline std::string disagreement(const output_error& output, double least) {
  if (!output.holds_labels() || output.equal_fraction() >= least) return {};
  return text("has ", percentage(output.equal_fraction()), " of its labels equal, under ", 100 * least, '%');
}

inline std::string lossless_fault(const output_error& output, double least = lossless_sqnr) {
  if (!output.mismatch.empty()) return text("changed: ", output.mismatch);
  if (output.moved_non_finite > 0)
    return text("has a NaN or an infinity in ", output.moved_non_finite, " other places");
  if (!is_float(output.type) && output.equal != output.elements)
    return text("differs in ", output.elements - output.equal, " of ", output.elements, " elements");
  return shortfall(output, least);
}

/// By the one measure that suits the output.
inline std::string lossy_fault(const output_error& output, double sqnr, double agreement, double divergence) {
  const std::optional<double>& found = output.task.divergence;
  if (!found) return output.holds_labels() ? disagreement(output, agreement) : shortfall(output, sqnr);
  return *found > divergence
             ? text("has a KL divergence of ", with_decimals(*found, 2), ", over ", divergence)
             : "";
}

}  // namespace detail

template <class>
verdict judge_lossless(const comparison& found) {
  verdict result = detail::open_verdict(found);
  for (const output_error& value : found.inner_values) {
    if (const std::string fault = detail::lossless_fault(value); !fault.empty())
      result.failures.push_back(text("the value '", value.name, "' ", fault));
  }
  detail::for_each_figure(found, [&](const std::string& subject, const output_error& figure) {
    const double least =
        std::min(lossless_sqnr, figure.noise_floor.value_or(detail::noise_free_sqnr) - detail::noise_margin);
    const std::string fault = detail::lossless_fault(figure, least < worrying_sqnr ? lossless_sqnr : least);
    if (fault.empty() || (figure.noise_floor && !found.inner_values.empty())) return;
    if (least < worrying_sqnr && figure.mismatch.empty()) {
      result.unchecked.push_back(text(subject, fault, ", but any rounding moves it that far"));
    } else {
      result.failures.push_back(subject + fault);
    }
  });
  return result;
}

template <class>
verdict judge_lossy(const comparison& found, std::optional<double> min_sqnr) {
  const bool is_bounded = min_sqnr.value_or(0) != 0;
  const double bound = min_sqnr.value_or(ruinous_sqnr);
  const bool is_measured = found.made_up_runs == 0;
  require(!is_bounded || is_measured, "a minimum SQNR needs samples");
  verdict result = detail::open_verdict(found);
  if (!is_measured) result.unchecked.emplace_back("accuracy was not measured, as there were no samples");
  detail::for_each_figure(found, [&](const std::string& subject, const output_error& figure) {
    std::string fault;
    if (figure.new_non_finite > 0) {
      fault = text("has ", figure.new_non_finite, " new NaN or infinite elements");
    } else if (is_bounded) {
      fault = figure.reshaped_runs > 0 ? text("cannot meet ", bound, " dB: ", figure.mismatch)
                                       : detail::shortfall(figure, bound);
    }
    if (fault.empty() && is_measured && bound >= ruinous_sqnr) {
      fault = detail::lossy_fault(figure, ruinous_sqnr, ruinous_agreement, ruinous_divergence);
      if (!fault.empty()) fault += ", so the model is ruined";
    }
    const std::string doubt =
        detail::lossy_fault(figure, worrying_sqnr, worrying_agreement, worrying_divergence);
    if (!fault.empty()) {
      result.failures.push_back(subject + fault);
    } else if (is_measured && !doubt.empty()) {
      result.warnings.push_back(subject + doubt);
    }
  });
  return result;
}

template <class>
verdict judge_measurement(const comparison& found, std::optional<double> min_sqnr) {
  if (!found.breakdown.empty()) return {{"the second model fails: " + found.breakdown}};
  if (!found.why_not_run.empty()) return {{"not checked: " + found.why_not_run}};
  verdict judged;
  for (const output_error& output : found.outputs) {
    if (output.reshaped_runs == found.runs.count)
      judged.failures.push_back(text("the output '", output.name, "' has another shape: ", output.mismatch));
  }
  if (!judged.failed()) judged = judge_lossy(found, min_sqnr.value_or(0));
  if (!judged.failed() && min_sqnr.value_or(0) != 0 && !found.worst_sqnr())
    judged.failures.emplace_back("the minimum SQNR cannot be checked: no output had floats to compare");
  return judged;
}

}  // namespace graft
