#pragma once

#include <graft/core/numeric.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

namespace graft {

/// Counts finite values in bins of one width on both sides of 0. The width doubles until all of them fit. It
/// is for people to look at, and a hundredth the size of the `quant::histogram` that calibration needs.
class distribution {
 public:
  static constexpr std::int64_t bins = 256;

  void add(std::span<const float> values) {
    for (const float x : values) {
      if (!is_finite(x)) continue;
      least_ = std::min(least_, x);
      greatest_ = std::max(greatest_, x);
    }
    if (least_ > greatest_) return;
    while (least_ < edge(0) || greatest_ >= edge(bins)) double_the_width();
    const double per_unit = 1 / width_;
    for (const float x : values) {
      if (!is_finite(x)) continue;
      ++counts_[to_size(static_cast<std::int64_t>(std::floor(x * per_unit)) + middle)];
      ++total_;
    }
  }

  [[nodiscard]] std::uint64_t total() const { return total_; }
  /// These two mean nothing while the total is 0.
  [[nodiscard]] float least() const { return least_; }
  [[nodiscard]] float greatest() const { return greatest_; }

  /// A bin holds the values from its edge up to, and without, that of the next.
  [[nodiscard]] double edge(std::int64_t bin) const { return static_cast<double>(bin - middle) * width_; }
  [[nodiscard]] std::uint64_t count(std::int64_t bin) const { return counts_.at(to_size(bin)); }

 private:
  static constexpr std::int64_t middle = bins / 2;

  void double_the_width() {
    width_ *= 2;
    if (total_ == 0) return;
    std::array<std::uint64_t, bins> merged{};
    for (std::int64_t bin = 0; bin < bins; ++bin) merged[to_size((middle + bin) / 2)] += count(bin);
    counts_ = merged;
  }

  double width_ = std::numeric_limits<float>::min();
  float least_ = std::numeric_limits<float>::max();
  float greatest_ = std::numeric_limits<float>::lowest();
  std::uint64_t total_ = 0;
  std::array<std::uint64_t, bins> counts_{};
};

}  // namespace graft
