#pragma once

#include <graft/simd/detail/step_judge.hpp>
#include <graft/simd/step_search.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace graft::simd {
namespace detail {

/// The error is nearly a power of the step, so the secant is drawn through logarithms. With only one point,
/// the power is taken to be 1, as it is for any step that is fine beside the values.
inline double secant_step(const corrected_step& before, const corrected_step& last, double goal) {
  constexpr double widest_leap = 64;
  if (last.error <= 0) return last.step * widest_leap;
  const double power = before.error > 0 && before.step != last.step
                           ? std::log(last.error / before.error) / std::log(double{last.step} / before.step)
                           : 1;
  const double leap = std::pow(goal / last.error, 1 / std::clamp(power, 0.125, 4.0));
  return last.step * std::clamp(leap, 1 / widest_leap, widest_leap);
}

}  // namespace detail

template <class>
found_step find_step(float_view values, axis_split split, const step_goal& goal, thread_pool& pool) {
  require(is_finite(goal.error) && goal.error > 0 && goal.error < 1,
          "the relative error must be between 0 and 1, not ", goal.error);
  require(is_finite(goal.tolerance) && goal.tolerance >= 0,
          "the tolerance must be finite and not negative, not ", goal.tolerance);
  require(goal.max_evaluations > 0, "the search for a step needs at least one evaluation");
  const detail::step_judge judge{values, split, goal.zeros, pool};
  if (judge.peak() == 0) return {judge(1), 1, true};

  const auto bounded = [&](double step) {
    return static_cast<float>(
        std::clamp<double>(step, judge.finest(), std::max(judge.peak(), judge.finest())));
  };
  // Rounding leaves noise of step / √12, and typical weights are a tenth of the largest or so.
  float step = bounded(goal.error * judge.peak() / 3);
  float too_fine = 0;
  float too_coarse = 0;
  corrected_step best;
  corrected_step before;
  std::size_t evaluations = 0;
  while (evaluations < goal.max_evaluations) {
    const corrected_step last = judge(step);
    ++evaluations;
    if (std::abs(last.error - goal.error) <= goal.tolerance * goal.error) return {last, evaluations, true};
    if (evaluations == 1 || last.error < std::max(goal.error, best.error)) best = last;
    (last.error < goal.error ? too_fine : too_coarse) = step;

    step = bounded(detail::secant_step(before, last, goal.error));
    before = last;
    // Secants can creep along one side of a jump, so after the first few, every other step bisects.
    const bool bracketed = too_fine > 0 && too_coarse > 0;
    if (bracketed && (step <= too_fine || step >= too_coarse || (evaluations > 4 && evaluations % 2 == 1))) {
      step = static_cast<float>(std::sqrt(double{too_fine} * too_coarse));
    }
    if (step == too_fine || step == too_coarse) break;
  }
  return {best, evaluations, best.error < goal.error};
}

}  // namespace graft::simd
