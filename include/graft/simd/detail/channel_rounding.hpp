#pragma once

#include <graft/simd/detail/channel_fold.hpp>
#include <graft/simd/rounding.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace graft::simd {
namespace detail {

template <class T>
T of_channel(std::span<const T> values, std::size_t channel) {
  return values.empty() ? T{} : values[values.size() == 1 ? 0 : channel];
}

inline void check_grid(const code_grid& grid, std::size_t channels) {
  const auto [lowest, highest] = grid.range;
  require(-largest_code <= lowest && lowest < highest && highest <= largest_code,
          "cannot round to codes from ", lowest, " to ", highest);
  require(grid.scales.size() == 1 || grid.scales.size() == channels, "there are ", grid.scales.size(),
          " scales for ", channels, " channels");
  require(grid.zero_points.size() <= 1 || grid.zero_points.size() == channels, "there are ",
          grid.zero_points.size(), " zero points for ", channels, " channels");
  for (std::size_t channel = 0; channel < channels; ++channel) {
    const float scale = of_channel(grid.scales, channel);
    const std::int32_t zero_point = of_channel(grid.zero_points, channel);
    require(is_finite(scale) && scale > 0, "a scale must be finite and positive, not ", scale);
    require(lowest <= zero_point && zero_point <= highest, "the zero point ", zero_point,
            " is not among the codes from ", lowest, " to ", highest);
  }
}

inline pass_input rounding_input(float_view values, axis_split split, const code_grid& grid,
                                 std::byte* codes) {
  const pass_settings settings{static_cast<float>(grid.range.lowest), static_cast<float>(grid.range.highest)};
  return {values, split, grid.scales, grid.zero_points, settings, codes};
}

/// The nearest float that is normal and whose multiples by the codes up to `reach` are finite.
inline float usable_scale(double scale, double reach) {
  using limits = std::numeric_limits<float>;
  return static_cast<float>(std::clamp<double>(scale, limits::min(), limits::max() / reach * (1 - 0x1p-23)));
}

template <class>
std::vector<channel_error> round_channels(float_view values, axis_split split, const code_grid& grid,
                                          std::byte* codes, std::size_t code_size, thread_pool& pool) {
  const auto& kernels = active<channel_kernels>();
  const channel_pass& pass = code_size == 0   ? kernels.rounding_error
                             : code_size == 1 ? kernels.round_to_8_bits
                             : code_size == 2 ? kernels.round_to_16_bits
                                              : kernels.round_to_32_bits;
  check_grid(grid, split.extent);
  const channel_totals totals = fold_channels(pass, rounding_input(values, split, grid, codes), pool);
  std::vector<channel_error> errors(split.extent);
  for (std::size_t channel = 0; channel < split.extent; ++channel) {
    const double scale = of_channel(grid.scales, channel);
    errors[channel] = {totals[rounding_statistics::tt][channel] * scale * scale,
                       totals[rounding_statistics::dd][channel] * scale * scale};
  }
  return errors;
}

}  // namespace detail

template <class>
std::vector<float> covering_scales(const channel_ranges& ranges, code_range codes) {
  require(ranges.finite, "values that are NaN or infinite have no scale");
  require(codes.lowest < 0 && codes.highest > 0, "codes from ", codes.lowest, " to ", codes.highest,
          " need a zero point");
  const double lowest = codes.lowest;
  const double highest = codes.highest;
  std::vector<float> scales(ranges.min.size());
  for (std::size_t channel = 0; channel < scales.size(); ++channel) {
    const double scale = std::max(ranges.min[channel] / lowest, ranges.max[channel] / highest);
    scales[channel] = scale > 0 ? detail::usable_scale(scale, std::max(-lowest, highest)) : 1.0F;
  }
  return scales;
}

}  // namespace graft::simd
