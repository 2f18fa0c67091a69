#pragma once

#include <graft/core/extents.hpp>
#include <graft/core/numeric.hpp>
#include <graft/simd/bias_correction.hpp>
#include <graft/simd/detail/channel_rounding.hpp>
#include <graft/simd/float_view.hpp>
#include <graft/simd/min_max.hpp>
#include <graft/simd/rounding.hpp>
#include <graft/simd/step_search.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

/// Plain scalar statements of what the kernels of the same names compute. They trust their arguments.
namespace graft::simd::reference {
namespace detail {

using simd::detail::of_channel;

/// Calls `body(index, channel)` for each element, in order.
template <class Body>
void for_each_element(axis_split split, const Body& body) {
  std::size_t index = 0;
  for (std::size_t row = 0; row < split.outer; ++row) {
    for (std::size_t channel = 0; channel < split.extent; ++channel) {
      for (std::size_t i = 0; i < split.inner; ++i) body(index++, channel);
    }
  }
}

inline double mean_relative_error(const std::vector<channel_error>& channels) {
  double most = 0;
  for (const channel_error& channel : channels) most = std::max(most, channel.signal);
  double sum = 0;
  double live = 0;
  for (const channel_error& channel : channels) {
    if (channel.signal <= negligible_energy * most) continue;
    sum += std::sqrt(channel.noise / channel.signal);
    ++live;
  }
  return live > 0 ? sum / live : 0;
}

}  // namespace detail

inline channel_ranges min_max(float_view values, axis_split split) {
  const float start = values.size() == 0 ? 0 : std::numeric_limits<float>::max();
  channel_ranges ranges{std::vector<float>(split.extent, start), std::vector<float>(split.extent, -start)};
  detail::for_each_element(split, [&](std::size_t i, std::size_t channel) {
    ranges.min[channel] = std::min(ranges.min[channel], values[i]);
    ranges.max[channel] = std::max(ranges.max[channel], values[i]);
    ranges.finite = ranges.finite && is_finite(values[i]);
  });
  return ranges;
}

template <class Code>
std::vector<channel_error> round_to_codes(float_view values, axis_split split, const code_grid& grid,
                                          std::span<Code> codes) {
  std::vector<channel_error> errors(split.extent);
  detail::for_each_element(split, [&](std::size_t i, std::size_t channel) {
    const float value = values[i];
    const float scale = detail::of_channel(grid.scales, channel);
    const double zero_point = detail::of_channel(grid.zero_points, channel);
    const double code = is_nan(value) ? grid.range.lowest
                                      : std::clamp<double>(std::nearbyint(value / scale) + zero_point,
                                                           grid.range.lowest, grid.range.highest);
    const double difference = value - (code - zero_point) * scale;
    codes[i] = static_cast<Code>(code);
    errors[channel].signal += double{value} * value;
    errors[channel].noise += difference * difference;
  });
  return errors;
}

/// Tries every multiple of a two-hundredth of the starting scales, up to a tenth above them.
inline std::vector<float> least_error_scales(float_view values, axis_split split, const code_grid& start) {
  std::vector<float> best(split.extent);
  std::vector<float> trial(split.extent);
  std::vector<double> least_noise(split.extent, std::numeric_limits<double>::max());
  std::vector<std::int32_t> codes(values.size());
  for (int parts = 1; parts <= 220; ++parts) {
    for (std::size_t c = 0; c < split.extent; ++c) {
      trial[c] = static_cast<float>(detail::of_channel(start.scales, c) * (parts / 200.0));
    }
    const auto errors =
        round_to_codes(values, split, {trial, start.range, start.zero_points}, std::span{codes});
    for (std::size_t c = 0; c < split.extent; ++c) {
      if (errors[c].noise >= least_noise[c]) continue;
      least_noise[c] = errors[c].noise;
      best[c] = trial[c];
    }
  }
  return best;
}

inline corrected_step correct_bias(float_view values, axis_split split, float step, zero_code zeros) {
  std::vector<std::int32_t> codes(values.size());
  for (std::size_t i = 0; i < codes.size(); ++i)
    codes[i] = static_cast<std::int32_t>(std::rint(values[i] / step));
  const auto for_each_corrected = [&](const auto& body) {
    for (std::size_t i = 0; i < codes.size(); ++i) {
      if (codes[i] != 0 || zeros == zero_code::corrected) body(values[i], codes[i]);
    }
  };

  double count = 0;
  double value_mean = 0;
  double code_mean = 0;
  for_each_corrected([&](double value, double code) {
    ++count;
    value_mean += value;
    code_mean += code;
  });
  value_mean /= std::max(count, 1.0);
  code_mean /= std::max(count, 1.0);
  double value_spread = 0;
  double code_spread = 0;
  for_each_corrected([&](double value, double code) {
    value_spread += (value - value_mean) * (value - value_mean);
    code_spread += (code - code_mean) * (code - code_mean);
  });
  const double gain = code_spread > 0 ? std::sqrt(value_spread / code_spread) / step : 1;
  corrected_step result{step, gain, value_mean - gain * step * code_mean, zeros};

  std::vector<channel_error> errors(split.extent);
  detail::for_each_element(split, [&](std::size_t i, std::size_t channel) {
    const double value = values[i];
    const double difference = value - result.decode(codes[i]);
    errors[channel].signal += value * value;
    errors[channel].noise += difference * difference;
  });
  result.error = detail::mean_relative_error(errors);
  return result;
}

/// Brackets the step by doubling and halving, then bisects, as MindSpore Lite's mixed-bit quantizer does.
/// Returns the last step tried.
inline found_step find_step(float_view values, axis_split split, const step_goal& goal) {
  const channel_ranges range = min_max(values, {1, 1, values.size()});
  const float peak = std::max(-range.min[0], range.max[0]);
  found_step found;
  const auto error_at = [&](float step) {
    found = {correct_bias(values, split, step, goal.zeros), found.evaluations + 1};
    found.met = found.error <= goal.error * (1 + goal.tolerance);
    return found.error;
  };
  if (range.min[0] == range.max[0]) {
    error_at(peak > 0 ? peak : 1);
    return found;
  }

  const float finest = std::max(peak / largest_code, std::numeric_limits<float>::min());
  float step = std::max(2 * finest, static_cast<float>((double{range.max[0]} - range.min[0]) * goal.error));
  float high = 2 * step;
  float low = step / 2;
  while (high < peak && error_at(high) < goal.error) high *= 2;
  while (low >= 2 * finest && error_at(low) > goal.error) low /= 2;
  while (std::abs(error_at(step) - goal.error) > goal.tolerance * goal.error &&
         found.evaluations < goal.max_evaluations) {
    (found.error > goal.error ? high : low) = step;
    step = low / 2 + high / 2;
  }
  return found;
}

}  // namespace graft::simd::reference
