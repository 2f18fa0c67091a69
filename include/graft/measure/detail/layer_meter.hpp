#pragma once

#include <graft/measure/sqnr.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace graft::detail {

/// The SQNR of an inner value. Unlike `error_meter` it keeps no tensor, and is quick enough for every value.
class layer_meter {
 public:
  void add(std::span<const float> reference, std::span<const float> candidate) {
    double signal = 0;
    double noise = 0;
    for (std::size_t i = 0; i < reference.size(); ++i) {
      const double a = reference[i];
      const double b = candidate[i];
      if (is_finite(a) && is_finite(b)) {
        signal += a * a;
        noise += (b - a) * (b - a);
      } else if (is_nan(a) || is_nan(b) ? is_nan(a) != is_nan(b) : a != b) {
        broken_ = true;
      }
    }
    sums_.signal += signal;
    sums_.noise += noise;
  }

  [[nodiscard]] double sqnr() const {
    return broken_ ? std::numeric_limits<double>::quiet_NaN() : sums_.decibels();
  }

 private:
  signal_and_noise sums_;
  bool broken_ = false;
};

/// Fits candidate = factor * reference by least squares, with a factor for each channel along one axis.
class channel_fit {
 public:
  explicit channel_fit(std::int64_t axis) : axis_{axis} {}

  void add(const extents& shape, std::span<const float> reference, std::span<const float> candidate) {
    steady_ = steady_ && shape.size() >= 2 &&
              (channels_.empty() || channels_.size() == split(shape).extent) &&
              split(shape).extent <= most_channels;
    if (!steady_) return;
    channels_.resize(split(shape).extent);
    per_channel_ += reference.size() / channels_.size();
    for_each_element(shape, [&](std::size_t i, std::size_t c) {
      const double a = reference[i];
      const double b = candidate[i];
      channels_[c] = {channels_[c].aa + a * a, channels_[c].ab + a * b, channels_[c].bb + b * b};
    });
  }

  /// Whether it has seen enough to tell a factor from noise.
  [[nodiscard]] bool is_usable() const { return steady_ && per_channel_ >= 4 && !is_nan(sqnr()); }

  /// Of the candidate with the factors undone.
  [[nodiscard]] double sqnr() const {
    constexpr double cancellation = 1e-13;  // What is left of a difference of such sums is rounding.
    signal_and_noise whole;
    for (const auto& [aa, ab, bb] : channels_) {
      const double unexplained = bb > 0 ? aa - ab * ab / bb : aa;
      whole.signal += aa;
      whole.noise += unexplained < cancellation * aa ? 0 : unexplained;
    }
    return whole.decibels();
  }

  /// The reference in the candidate's scale. Its shape must have been added.
  [[nodiscard]] tensor rescaled(const tensor& reference) const {
    if (!steady_) return reference;
    std::vector<float> values = reference.to_vector<float>();
    for_each_element(reference.shape(), [&](std::size_t i, std::size_t c) {
      if (channels_[c].aa > 0) values[i] = static_cast<float>(values[i] * channels_[c].ab / channels_[c].aa);
    });
    return tensor::of(reference.shape(), values);
  }

  [[nodiscard]] std::int64_t axis() const { return axis_; }

 private:
  static constexpr std::size_t most_channels = 1 << 14;

  struct products {
    double aa = 0;
    double ab = 0;
    double bb = 0;
  };

  [[nodiscard]] axis_split split(const extents& shape) const {
    return split_at(shape, normalize_axis(axis_, shape.size()));
  }

  template <class Visit>
  void for_each_element(const extents& shape, const Visit& visit) const {
    const auto [outer, extent, inner] = split(shape);
    for (std::size_t row = 0; row < outer * extent; ++row) {
      for (std::size_t i = row * inner, c = row % extent; i < (row + 1) * inner; ++i) visit(i, c);
    }
  }

  std::int64_t axis_;
  bool steady_ = true;
  std::size_t per_channel_ = 0;
  std::vector<products> channels_;
};

}  // namespace graft::detail
