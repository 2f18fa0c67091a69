#pragma once

#include <graft/core/error.hpp>
#include <graft/core/extents.hpp>
#include <graft/core/numeric.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/channel_fold.hpp>
#include <graft/simd/float_view.hpp>
#include <graft/simd/min_max.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

namespace graft::simd {

/// No code is larger in magnitude than this, so that float arithmetic on codes is exact.
inline constexpr std::int32_t largest_code = std::int32_t{1} << 23U;

/// Where codes saturate, both ends included.
struct code_range {
  std::int32_t lowest = -largest_code;
  std::int32_t highest = largest_code;
};

/// The values that codes stand for: (code - zero point) * scale.
struct code_grid {
  std::span<const float> scales;  ///< One for each channel, or one for all.
  code_range range = {};
  std::span<const std::int32_t> zero_points = {};  ///< Likewise, or none for 0.
};

/// What rounding did to a channel: Σ value² and Σ (value - decoded value)².
struct channel_error {
  double signal = 0;
  double noise = 0;
};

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

template <class = void>
std::vector<channel_error> round_channels(const channel_pass& pass, float_view values, axis_split split,
                                          const code_grid& grid, std::byte* codes, thread_pool& pool) {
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

#ifdef GRAFT_COMPILED
extern template std::vector<channel_error> round_channels<>(const channel_pass&, float_view, axis_split,
                                                            const code_grid&, std::byte*, thread_pool&);
#endif

}  // namespace detail

/// For zero point 0, the least scale of each channel at which nothing saturates; 1 for a channel of zeros.
inline std::vector<float> covering_scales(const channel_ranges& ranges, code_range codes) {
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

/// Rounds exactly as ONNX's QuantizeLinear: divides by the scale, rounds ties to even, adds the zero point
/// and saturates. NaN takes the lowest code. Returns each channel's error, measured in the same pass.
template <std::integral Code>
  requires(sizeof(Code) <= 4)
std::vector<channel_error> round_to_codes(float_view values, axis_split split, const code_grid& grid,
                                          std::span<Code> codes, thread_pool& pool) {
  require(codes.size() == values.size(), "there is room for ", codes.size(), " codes, not ", values.size());
  require(std::in_range<Code>(grid.range.lowest) && std::in_range<Code>(grid.range.highest), "codes from ",
          grid.range.lowest, " to ", grid.range.highest, " do not fit their ", 8 * sizeof(Code), "-bit type");
  const auto& kernels = detail::active<detail::channel_kernels>();
  const detail::channel_pass& pass = sizeof(Code) == 1   ? kernels.round_to_8_bits
                                     : sizeof(Code) == 2 ? kernels.round_to_16_bits
                                                         : kernels.round_to_32_bits;
  return detail::round_channels(pass, values, split, grid, std::as_writable_bytes(codes).data(), pool);
}

/// What `round_to_codes` would return, without writing the codes.
inline std::vector<channel_error> rounding_error(float_view values, axis_split split, const code_grid& grid,
                                                 thread_pool& pool) {
  return detail::round_channels(detail::active<detail::channel_kernels>().rounding_error, values, split, grid,
                                nullptr, pool);
}

}  // namespace graft::simd
