#pragma once

#include <graft/measure/compare.hpp>
#include <graft/measure/verdict.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graft::quant::detail {

/// Samples differ by about 2 dB, so a figure from a few is uncertain. A search clears its bound by this much,
/// or it would stop just where chance flatters it.
inline double sampling_margin(const comparison& found) {
  return 2 / std::sqrt(static_cast<double>(std::max<std::size_t>(found.runs.count, 1)));
}

inline void require_measured(const comparison& moved) {
  require(moved.why_not_run.empty(), "the minimum SQNR cannot be checked: ", moved.why_not_run);
  require(moved.worst_sqnr().has_value(),
          "the minimum SQNR cannot be checked: no output had floats to compare");
}

/// The verdict on a model that may be written. A failure is an error, and so is a bound that the comparison
/// says nothing of. `min_sqnr` is the user's own, and 0 is no bound. `setting` goes in front of each reason.
inline verdict accept_lossy(const comparison& moved, std::optional<double> min_sqnr,
                            std::string_view setting = {}) {
  verdict found = judge_lossy(moved, min_sqnr);
  if (found.failed()) {
    const bool is_only_ruined = !min_sqnr && !judge_lossy(moved, 0).failed();
    throw error{text(setting, found.failures[0], is_only_ruined ? ". A minimum SQNR of 0 accepts that" : "")}
        .of_kind(fault::check);
  }
  if (min_sqnr.value_or(0) != 0) require_measured(moved);
  for (std::string& warning : found.warnings) warning.insert(0, setting);
  return found;
}

inline constexpr double no_sqnr = -std::numeric_limits<double>::infinity();

/// Whether a run broke, changed a shape, or is no longer finite.
inline bool is_broken(const comparison& found) { return judge_lossy(found, no_sqnr).failed(); }

/// The SQNR of the worst float output. A language model's divergence stands in, with 0.02 for 20 dB.
inline std::optional<double> fidelity_of(const comparison& found) {
  const std::optional<double> divergence = found.divergence();
  return divergence ? -10 * std::log10(*divergence / 2) : found.worst_sqnr();
}

/// One figure to rank candidates by: the fidelity. If there is none, the share of
/// elements that differ stands for the noise.
inline double score_of(const comparison& found) {
  if (!found.why_not_run.empty() || is_broken(found)) return no_sqnr;
  if (const std::optional<double> of_floats = fidelity_of(found)) return *of_floats;
  double worst = -no_sqnr;
  for (const output_error& output : found.outputs) {
    if (output.equal < output.elements)
      worst = std::min(worst, -10 * std::log10(1 - output.equal_fraction()));
  }
  return worst;
}

/// The SQNR that a search aims for, and the sets of samples on which it has to hold.
struct sqnr_goal {
  double decibels;
  /// The user's own: it gets a margin, and to miss it is an error.
  bool is_bound;
  std::vector<baseline> judges;

  /// The worst figure of any form of a candidate on any set. It stops at the first that misses the goal.
  double reached_by(std::span<const runnable> forms) {
    double worst = -no_sqnr;
    for (const runnable& form : forms) {
      for (baseline& before : judges) {
        const comparison moved = before.compare(form);
        if (is_broken(moved)) return no_sqnr;
        if (is_bound) require_measured(moved);
        worst = std::min(worst, is_bound ? moved.worst_sqnr().value_or(worst) - sampling_margin(moved)
                                         : fidelity_of(moved).value_or(worst));
        if (worst < decibels) return worst;
      }
    }
    return worst;
  }
};

}  // namespace graft::quant::detail
