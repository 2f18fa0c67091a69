#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/progress.hpp>
#include <graft/quant/detail/calibration.hpp>
#include <graft/quant/detail/collection.hpp>
#include <graft/quant/detail/data_set.hpp>
#include <graft/quant/detail/plan.hpp>
#include <graft/quant/detail/rescaling.hpp>
#include <graft/quant/report.hpp>
#include <graft/quant/settings.hpp>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

namespace graft::quant::detail {

/// A step has to gain this many dB.
inline constexpr double measurable_gain = 0.05;

inline void set_ranges(plan& p, const statistics& seen, const calibrator& method, const config& how) {
  ir::infer_shapes(p.calibrated.graph());
  calibrate_activations(p.calibrated, seen, method, how);
  p.floats = unsuitable_activations(p.calibrated.graph(), seen);
}

/// Sets the ranges of the static mode, and tries its transforms: equalization, SmoothQuant, other ranges, and
/// bias correction. Each is fitted to some samples and kept if it gains on others. On the same ones, whatever
/// fits the ranges more tightly would win, and then saturate on new inputs.
template <class Lazy>
class static_tuning {
 public:
  /// `score` is a plan's SQNR on the tuning samples.
  static_tuning(plan& best, const config& how, const settings& with, const sample_set& fitting,
                function_ref<double(const plan&)> score, report& into)
      : best_{best}, how_{how}, with_{with}, fitting_{fitting}, score_of_{score}, report_{into} {}

  /// `seen` is from all of `calibration`. With `is_bound`, the user has asked for a minimum SQNR.
  void run(const statistics& seen, const sample_set& calibration, bool is_bound) {
    // New inputs often overrun the ranges of a few samples, and as few held-out ones may not show it. Wider
    // ranges trade that risk for rounding noise, which they do show.
    const bool widens = is_bound && !with_.ranges && seen.samples < enough_for_tight_ranges;
    if (widens) method_ = min_max{.headroom = std::max(headroom, 1 + 2 / static_cast<float>(seen.samples))};
    const bool tries_ranges = !with_.ranges && !widens;
    const bool rescaled =
        (with_.equalize || with_.smooth || tries_ranges) && try_transforms(seen, tries_ranges);
    if (rescaled) {
      set_ranges(best_, collect(best_.calibrated, calibration), method_, how_);
    } else {
      set_ranges(best_, seen, method_, how_);
    }
    score_.reset();
    report_.calibrator = method_.name();
    if (with_.correct_biases) try_bias_correction();
  }

 private:
  /// The gain, in dB, of a step that risks saturating on rare inputs, which a few samples do not show.
  static constexpr double convincing_gain = 0.75;
  static constexpr std::size_t enough_for_tight_ranges = 24;
  static constexpr std::size_t most_steps = 5;
  static constexpr float headroom = 1.25F;

  bool keep_if_better(std::string name, std::size_t places, plan candidate, double margin = measurable_gain) {
    const double before = score_ ? *score_ : score_of_(best_);
    const double after = score_of_(candidate);
    stage_.reach(report_.steps.size() + 1, most_steps);
    const bool kept = after > before + margin;
    report_.steps.push_back({std::move(name), places, before, after, kept});
    score_ = kept ? after : before;
    if (kept) best_ = std::move(candidate);
    return kept;
  }

  /// Returns whether any channels were rescaled.
  bool try_transforms(const statistics& all, bool tries_ranges) {
    const statistics before = collect(best_.calibrated, fitting_);
    std::optional<statistics> after;
    set_ranges(best_, before, method_, how_);
    // The two kinds share no activation, so the first statistics serve both.
    const auto try_rescaling = [&](std::string name, rescaling kind) {
      plan candidate{best_.calibrated};
      const std::size_t groups = rescale(candidate.calibrated, before, all, kind, how_);
      if (groups == 0) return;
      statistics seen = collect(candidate.calibrated, fitting_);
      calibrate_weights(candidate.calibrated, how_, fitting_.pool());
      set_ranges(candidate, seen, method_, how_);
      if (keep_if_better(std::move(name), groups, std::move(candidate))) after = std::move(seen);
    };
    const auto try_ranges = [&](std::string name, const calibrator& method, double margin) {
      plan candidate{best_.calibrated};
      set_ranges(candidate, after ? *after : before, method, how_);
      if (keep_if_better(std::move(name), before.tensors.size(), std::move(candidate), margin))
        method_ = method;
    };
    if (with_.equalize) try_rescaling("equalization", rescaling::equalization);
    if (with_.smooth) try_rescaling("smoothing", rescaling::smoothing);
    if (tries_ranges) {
      try_ranges("mse ranges", least_error{}, convincing_gain);
      try_ranges("headroom", min_max{.headroom = headroom}, measurable_gain);
    }
    return after.has_value();
  }

  void try_bias_correction() {
    plan candidate = best_;
    candidate.corrections =
        significant_shifts(layer_errors(best_.tidied().without_floats(), fitting_, false, {}));
    if (const std::size_t layers = candidate.corrections.size(); layers > 0)
      keep_if_better("bias correction", layers, std::move(candidate));
  }

  plan& best_;
  const config& how_;
  const settings& with_;
  const sample_set& fitting_;
  function_ref<double(const plan&)> score_of_;
  report& report_;
  progress_stage stage_{"tuning ranges and scales"};
  calibrator method_ = with_.ranges.value_or(min_max{});
  std::optional<double> score_;  ///< That of `best_`, if it is known.
};

}  // namespace graft::quant::detail
