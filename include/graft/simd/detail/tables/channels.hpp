#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// How two partial values of a statistic combine.
enum class fold : std::uint8_t { sum, least, greatest };

// The statistics of each pass, in order. With t = x / scale, q is t's code less the zero point, and
// d = t - q. Measuring in units of the scale keeps squares clear of overflow and underflow.

struct extreme_statistics {
  /// Any NaN or infinity reaches the sum, which is the cheapest way to notice one.
  enum : std::uint8_t { min, max, sum };
  static constexpr std::array folds{fold::least, fold::greatest, fold::sum};
};

struct rounding_statistics {
  enum : std::uint8_t { tt, td, dd };
  static constexpr std::array folds{fold::sum, fold::sum, fold::sum};
};

/// Here codes do not saturate, q is measured from the zero point, and all but `dd_all` count only the
/// elements that a bias correction applies to.
struct moment_statistics {
  enum : std::uint8_t { count, q, d, qq, qd, dd, dd_all };
  static constexpr std::array folds{fold::sum, fold::sum, fold::sum, fold::sum,
                                    fold::sum, fold::sum, fold::sum};
};

/// What a pass needs to know beyond each channel's scale and zero point.
struct pass_settings {
  float lowest_code = 0;
  float highest_code = 0;
  bool keep_zeros = false;
};

/// Part of a tensor. Element (row, channel, i) is number `row * row_stride + channel * channel_stride + i` of
/// `values` and of `codes`. Statistic s of a channel goes to `results[s * results_stride + channel]`.
struct channel_block {
  const std::byte* values;
  std::byte* codes;
  std::size_t rows;
  std::size_t row_stride;
  std::size_t channels;
  std::size_t channel_stride;
  std::size_t length;
  const float* scales;
  const float* zero_points;
  pass_settings settings;
  float* results;
  std::size_t results_stride;
};

struct channel_pass {
  /// `by_columns` may touch scales, zero points and results up to the next multiple of this.
  static constexpr std::size_t padding = 16;

  const fold* folds;
  std::size_t statistics;
  std::size_t code_size;
  /// A vector holds neighbours within one channel.
  void (*by_runs)(const channel_block&);
  /// A vector holds neighbouring channels, so `length` and `channel_stride` must be 1.
  void (*by_columns)(const channel_block&);
};

struct channel_kernels {
  channel_pass extremes;
  channel_pass rounding_error;
  channel_pass round_to_8_bits;
  channel_pass round_to_16_bits;
  channel_pass round_to_32_bits;
  channel_pass moments;

  template <class Set>
  static const channel_kernels& of();
};

}  // namespace graft::simd::detail
