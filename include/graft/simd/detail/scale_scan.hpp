#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/simd/detail/channel_fold.hpp>
#include <graft/simd/detail/channel_rounding.hpp>
#include <graft/simd/scale_search.hpp>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <vector>

namespace graft::simd {

template <class>
std::vector<float> least_error_scales(float_view values, axis_split split, const code_grid& start,
                                      thread_pool& pool) {
  using is = detail::rounding_statistics;
  constexpr double stride = 0.05;
  constexpr int coarse_steps = 19;
  constexpr int fits = 4;
  detail::check_grid(start, split.extent);
  require(min_max(values, {1, 1, values.size()}, pool).finite,
          "values that are NaN or infinite have no scale");

  const auto& pass = detail::active<detail::channel_kernels>().rounding_error;
  const double reach = start.zero_points.empty() ? std::max(-start.range.lowest, start.range.highest)
                                                 : start.range.highest - start.range.lowest;
  std::vector<float> best(split.extent);
  for (std::size_t c = 0; c < best.size(); ++c) best[c] = detail::of_channel(start.scales, c);
  const std::vector<float> first = best;
  std::vector<float> trial = best;
  std::vector<double> least_noise(best.size(), std::numeric_limits<double>::max());
  std::vector<double> fitted(best.begin(), best.end());

  const auto judge_trial = [&] {
    const detail::channel_totals totals = detail::fold_channels(
        pass, detail::rounding_input(values, split, {trial, start.range, start.zero_points}, nullptr), pool);
    for (std::size_t c = 0; c < best.size(); ++c) {
      const double scale = trial[c];
      const double noise = totals[is::dd][c] * scale * scale;
      if (noise >= least_noise[c]) continue;
      const double tq = totals[is::tt][c] - totals[is::td][c];
      const double qq = tq - totals[is::td][c] + totals[is::dd][c];
      best[c] = trial[c];
      least_noise[c] = noise;
      fitted[c] = qq > 0.5 && is_finite(qq) ? scale * tq / qq : scale;
    }
  };
  const auto attempt = [&](function_ref<double(std::size_t)> scale_of) {
    for (std::size_t c = 0; c < trial.size(); ++c) trial[c] = detail::usable_scale(scale_of(c), reach);
    judge_trial();
  };

  judge_trial();
  for (int step = -2; step <= coarse_steps; ++step) {
    if (step != 0) attempt([&](std::size_t c) { return first[c] * (1 - step * stride); });
  }
  const std::vector<float> coarse = best;
  for (const double part : {-0.8, -0.6, -0.4, -0.2, 0.2, 0.4, 0.6, 0.8}) {
    attempt([&](std::size_t c) { return coarse[c] + first[c] * part * stride; });
  }
  for (int fit = 0; fit < fits; ++fit) attempt([&](std::size_t c) { return fitted[c]; });
  return best;
}

}  // namespace graft::simd
