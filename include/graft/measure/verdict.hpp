#pragma once

#include <graft/measure/comparison.hpp>

#include <optional>
#include <string>
#include <vector>

namespace graft {

/// A lossless step fails below this many dB, unless the original's own noise floor explains it.
inline constexpr double lossless_sqnr = 80;

/// A lossy result is degraded below this many dB.
inline constexpr double worrying_sqnr = 20;
/// It is also degraded with fewer than this part of its labels equal.
inline constexpr double worrying_agreement = 0.9;

/// It is ruined below this many dB.
inline constexpr double ruinous_sqnr = 3;
/// It is also ruined with fewer than this part of its labels equal.
inline constexpr double ruinous_agreement = 0.5;

/// A language model is degraded over this KL divergence, since the SQNR counts improbable words too.
inline constexpr double worrying_divergence = 0.15;
/// It is ruined over this.
inline constexpr double ruinous_divergence = 3;

/// What a comparison means for the step that it checked.
struct verdict {
  std::vector<std::string> failures = {};  ///< With any of these, the model must not be written.
  std::vector<std::string> warnings = {};  ///< With any of these, it is degraded.
  std::vector<std::string> unchecked = {};

  [[nodiscard]] bool failed() const { return !failures.empty(); }
  [[nodiscard]] bool degraded() const { return !failed() && !warnings.empty(); }
  /// Not the opposite of `failed`: a check never passes by default.
  [[nodiscard]] bool passed() const { return failures.empty() && warnings.empty() && unchecked.empty(); }

  /// "passed", "degraded", "failed" or "not checked".
  friend std::string to_string(const verdict& v) {
    return v.failed() ? "failed" : v.degraded() ? "degraded" : v.passed() ? "passed" : "not checked";
  }

  /// The word, and unless that is "passed", the first reason for it.
  [[nodiscard]] std::string explained() const {
    const std::vector<std::string>& reasons = failed() ? failures : degraded() ? warnings : unchecked;
    if (reasons.empty()) return to_string(*this);
    return text(*this, ": ", printable(reasons[0]),
                reasons.size() > 1 ? text(", and ", reasons.size() - 1, " more") : "");
  }
};

/// For a step that should change nothing but rounding. Compare with `compare_options::lossless` set.
template <class = void>
verdict judge_lossless(const comparison& found);

/// For a step that gives up accuracy. `min_sqnr` is the user's bound, which is an error to ask of made-up
/// inputs, and 0 is none. One under `ruinous_sqnr` accepts a ruined result, as degraded.
template <class = void>
verdict judge_lossy(const comparison& found, std::optional<double> min_sqnr = std::nullopt);

/// For two models that are only compared: it fails if there are no figures, or if they are under `min_sqnr`.
template <class = void>
verdict judge_measurement(const comparison& found, std::optional<double> min_sqnr = std::nullopt);

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/measure/detail/judging.hpp>
#endif
