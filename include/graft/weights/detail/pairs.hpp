#pragma once

#include <graft/core/tensor.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/detail/channel_rounding.hpp>
#include <graft/simd/min_max.hpp>
#include <graft/simd/rounding.hpp>
#include <graft/weights/encoding.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <span>
#include <vector>

// x86 without VNNI multiplies bytes with `pmaddubsw`, which adds each two neighbouring products in 16 bits
// and saturates. Activations reach 255, so nothing saturates if the two weights' codes sum to at most 128 in
// magnitude. The weights here are float32: filters or matrices, whose output channels lie along `axis`.
namespace graft::weights::detail {

inline constexpr std::int32_t largest_pair_sum = 128;

inline constexpr simd::code_range byte_codes{-127, 127};

/// Calls `visit(channel, first, second)` with the indices of each two elements that a kernel adds up. It
/// reads a filter in the order of im2col for channels-last data: tap by tap, and there input by input.
template <class Visit>
void for_each_pair(const extents& shape, std::size_t axis, const Visit& visit) {
  const std::size_t channels = to_size(shape[axis]);
  const std::size_t depth = element_count(shape) / channels;
  if (axis == 1) {
    for (std::size_t row = 0; row + 1 < depth; row += 2) {
      for (std::size_t c = 0; c < channels; ++c) visit(c, row * channels + c, (row + 1) * channels + c);
    }
    return;
  }
  const std::size_t inputs = to_size(shape[1]);
  std::vector<std::size_t> offsets(depth);
  for (std::size_t i = 0; i < depth; ++i) offsets[i] = i % inputs * (depth / inputs) + i / inputs;
  for (std::size_t c = 0; c < channels; ++c) {
    for (std::size_t i = 0; i + 1 < depth; i += 2)
      visit(c, c * depth + offsets[i], c * depth + offsets[i + 1]);
  }
}

/// The nearest two codes that have the largest sum, for two values of one sign in units of their scale. They
/// share the loss, and each makes up for the other's rounding.
inline std::array<double, 2> clipped_pair(double a, double b) {
  const double first = std::clamp<double>(std::rint((std::abs(a) - std::abs(b) + largest_pair_sum) / 2), 1,
                                          byte_codes.highest);
  return {std::copysign(first, a), std::copysign(largest_pair_sum - first, a)};
}

/// What keeping the bound adds to the squared error of two values, in units of their scale.
inline double clipping_error(double a, double b) {
  const auto nearest = [](double x) {
    return std::clamp<double>(std::rint(x), byte_codes.lowest, byte_codes.highest);
  };
  const auto error = [&](std::array<double, 2> codes) {
    return (a - codes[0]) * (a - codes[0]) + (b - codes[1]) * (b - codes[1]);
  };
  const std::array plain{nearest(a), nearest(b)};
  return std::abs(plain[0] + plain[1]) > largest_pair_sum ? error(clipped_pair(a, b)) - error(plain) : 0;
}

/// Scans the scales around those that clip nothing. Each trial is one vector pass, and a look at the few
/// pairs that are large enough to be clipped.
inline std::vector<float> least_error_pair_scales(const tensor& weight, std::size_t axis,
                                                  const std::vector<float>& covering, thread_pool& pool) {
  constexpr double stride = 1.0 / 128;
  constexpr int first_step = -2;
  constexpr int last_step = 21;
  constexpr double least_clipped = (1 - last_step * stride) * (largest_pair_sum - 1);
  struct large_pair {
    std::size_t channel;
    float a;
    float b;
  };
  const simd::float_view values = weight.bytes();
  std::vector<large_pair> large;
  for_each_pair(weight.shape(), axis, [&](std::size_t c, std::size_t i, std::size_t j) {
    if (std::abs(double{values[i]} + values[j]) >= least_clipped * covering[c])
      large.push_back({c, values[i], values[j]});
  });

  std::vector<float> best = covering;
  std::vector<float> trial(best.size());
  std::vector<double> least_noise(best.size(), std::numeric_limits<double>::max());
  for (int step = first_step; step <= last_step; ++step) {
    for (std::size_t c = 0; c < trial.size(); ++c)
      trial[c] = simd::detail::usable_scale(covering[c] * (1 - step * stride), byte_codes.highest);
    std::vector<simd::channel_error> errors =
        simd::rounding_error(values, split_at(weight.shape(), axis), {trial, byte_codes}, pool);
    for (const auto& [c, a, b] : large) {
      const double scale = trial[c];
      errors[c].noise += clipping_error(a / scale, b / scale) * scale * scale;
    }
    for (std::size_t c = 0; c < trial.size(); ++c) {
      if (errors[c].noise >= least_noise[c]) continue;
      least_noise[c] = errors[c].noise;
      best[c] = trial[c];
    }
  }
  return best;
}

/// A scale for each channel of 8-bit codes whose pairs are bounded. `min_max` gives the least that clips
/// neither an element nor a pair. Returns nothing if an element is NaN or infinite.
inline std::optional<std::vector<float>> pair_scales(const tensor& weight, std::size_t axis,
                                                     scale_choice choice, thread_pool& pool) {
  const simd::float_view values = weight.bytes();
  const simd::channel_ranges ranges = simd::min_max(values, split_at(weight.shape(), axis), pool);
  if (!ranges.finite) return std::nullopt;
  std::vector<float> scales = simd::covering_scales(ranges, byte_codes);
  for_each_pair(weight.shape(), axis, [&](std::size_t c, std::size_t i, std::size_t j) {
    const double needed = std::abs(double{values[i]} + values[j]) / largest_pair_sum;
    if (needed > scales[c]) scales[c] = simd::detail::usable_scale(needed, byte_codes.highest);
  });
  return choice == scale_choice::min_max ? scales : least_error_pair_scales(weight, axis, scales, pool);
}

/// Given the nearest codes of a weight at these scales, moves each pair that breaks the bound to the nearest
/// that keeps it.
inline void bound_pairs(const tensor& weight, std::size_t axis, std::span<const float> scales,
                        std::span<std::int8_t> codes) {
  const simd::float_view values = weight.bytes();
  for_each_pair(weight.shape(), axis, [&](std::size_t c, std::size_t i, std::size_t j) {
    if (std::abs(codes[i] + codes[j]) <= largest_pair_sum) return;
    const double scale = scales[c];
    const auto [first, second] = clipped_pair(values[i] / scale, values[j] / scale);
    codes[i] = static_cast<std::int8_t>(first);
    codes[j] = static_cast<std::int8_t>(second);
  });
}

}  // namespace graft::weights::detail
