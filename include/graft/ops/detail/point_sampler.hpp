#pragma once

#include <graft/core/numeric.hpp>
#include <graft/ops/detail/interpolation.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft::ops::detail {

enum class outside_mode : std::uint8_t { zeros, border, reflection };

/// Interpolates images of one shape at a point, whose coordinates count elements.
class point_sampler {
 public:
  point_sampler(std::span<const std::int64_t> shape, interpolation mode, outside_mode outside,
                bool reflect_at_centres = false)
      : shape_{shape}, mode_{mode}, outside_{outside}, reflect_at_centres_{reflect_at_centres} {}

  /// `coordinate(axis)` tells the point.
  template <class Coordinate>
  void move_to(Coordinate coordinate) {
    weights_.assign(1, {0, 1});
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) add_axis(shape_[axis], coordinate(axis));
  }

  /// The elements around the point.
  [[nodiscard]] std::span<const weighted_index> weights() const { return weights_; }

  [[nodiscard]] double sample(const double* image) const {
    double sum = 0;
    for (const weighted_index& element : weights_) sum += element.weight * image[element.index];
    return sum;
  }

  static constexpr std::size_t most_taps = 4;

  /// Along one axis, the elements around a coordinate. Returns how many there are.
  [[gnu::noinline]] std::size_t taps_at(std::int64_t extent, double x,
                                        std::span<weighted_index, most_taps> taps) const {
    constexpr double far = 0x1p50;
    constexpr double cubic_coefficient = -0.75;
    x = is_nan(x) ? -far : std::clamp(x, -far, far);
    if (mode_ == interpolation::nearest) x = std::rint(x);
    const double radius = filter_radius(mode_);
    std::size_t count = 0;
    for (auto i = static_cast<std::int64_t>(std::floor(x - radius)) + 1;
         static_cast<double>(i) < x + radius && count < most_taps; ++i) {
      if (const std::int64_t index = inside(i, extent); index >= 0)
        taps[count++] = {to_size(index), filter_weight(mode_, static_cast<double>(i) - x, cubic_coefficient)};
    }
    return count;
  }

 private:
  [[gnu::noinline]] void add_axis(std::int64_t extent, double x) {
    constexpr std::size_t most_weights = std::size_t{1} << 20U;
    require(weights_.size() < most_weights, "interpolating along ", shape_.size(), " axes is too much");
    earlier_.swap(weights_);
    weights_.clear();
    std::array<weighted_index, most_taps> taps{};
    for (const weighted_index& tap : std::span{taps}.first(taps_at(extent, x, taps))) {
      for (const weighted_index& outer : earlier_)
        weights_.push_back({outer.index * to_size(extent) + tap.index, outer.weight * tap.weight});
    }
  }

  /// The element that stands for index `i`, or -1 for a zero.
  [[nodiscard]] std::int64_t inside(std::int64_t i, std::int64_t extent) const {
    if (i >= 0 && i < extent) return i;
    if (outside_ == outside_mode::zeros || extent == 0) return -1;
    if (outside_ == outside_mode::border || extent == 1) return i < 0 ? 0 : extent - 1;
    const std::int64_t period = 2 * (reflect_at_centres_ ? extent - 1 : extent);
    const std::int64_t phase = i - floor_divide(i, period) * period;
    return phase < extent ? phase : period - phase - (reflect_at_centres_ ? 0 : 1);
  }

  std::span<const std::int64_t> shape_;
  interpolation mode_;
  outside_mode outside_;
  bool reflect_at_centres_;
  std::vector<weighted_index> weights_;
  std::vector<weighted_index> earlier_;
};

}  // namespace graft::ops::detail
