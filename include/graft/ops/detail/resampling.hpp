#pragma once

#include <graft/core/tensor.hpp>
#include <graft/ops/detail/interpolation.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

namespace graft::ops::detail {

enum class coordinate_mode : std::uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  tf_half_pixel_for_nn,
  tf_crop_and_resize,
};

enum class nearest_mode : std::uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil };

struct resized_axis {
  std::int64_t from = 0;
  std::int64_t to = 0;
  float scale = 1;
  float start = 0;  ///< The region of interest.
  float end = 1;
};

/// The axes that change. In this order no step is larger than both ends.
inline std::vector<std::size_t> resizing_order(std::span<const resized_axis> axes) {
  std::vector<std::size_t> order;
  for (const bool growing : {false, true}) {
    for (std::size_t axis = axes.size(); axis-- > 0;) {
      const resized_axis& a = axes[axis];
      const bool stays = a.from == a.to && a.scale == 1 && a.start == 0 && a.end == 1;
      if (!stays && (a.to > a.from) == growing) order.push_back(axis);
    }
  }
  return order;
}

/// Output element i along an axis is the sum of `terms[starts[i]]` up to `terms[starts[i + 1]]`.
struct axis_weights {
  std::vector<std::size_t> starts;
  std::vector<weighted_index> terms;
};

/// Resizing, one axis at a time.
struct resampler {
  interpolation mode;
  coordinate_mode coordinates;
  nearest_mode rounding;
  double cubic_coefficient;
  bool antialias;
  bool exclude_outside;

  /// Where output element `index` lies in the input; nowhere if it is cropped from outside. This is in float,
  /// as in the frameworks that models come from, because a tie decides which element is the nearest.
  [[nodiscard, gnu::noinline]] std::optional<float> source(const resized_axis& a, std::size_t index) const {
    const auto x = static_cast<float>(index);
    const auto from = static_cast<float>(a.from);
    const auto to = static_cast<float>(a.to);
    const float centred = (x + 0.5F) / a.scale - 0.5F;
    switch (coordinates) {
      case coordinate_mode::half_pixel: return centred;
      case coordinate_mode::half_pixel_symmetric:
        return from / 2 * (1 - to / (a.scale * from)) + (x + 0.5F) / a.scale - 0.5F;
      case coordinate_mode::pytorch_half_pixel: return a.to > 1 ? centred : 0;
      case coordinate_mode::align_corners: return a.to > 1 ? x * (from - 1) / (to - 1) : 0;
      case coordinate_mode::asymmetric: return x / a.scale;
      case coordinate_mode::tf_half_pixel_for_nn: return (x + 0.5F) / a.scale;
      case coordinate_mode::tf_crop_and_resize: break;
    }
    const float at = a.to > 1 ? a.start * (from - 1) + x * (a.end - a.start) * (from - 1) / (to - 1)
                              : 0.5F * (a.start + a.end) * (from - 1);
    return is_finite(at) && at >= 0 && at <= from - 1 ? std::optional{at} : std::nullopt;
  }

  [[nodiscard]] std::vector<std::size_t> nearest_indices(const resized_axis& a) const {
    std::vector<std::size_t> picked(to_size(a.to));
    for (std::size_t i = 0; i < picked.size(); ++i) picked[i] = clamped(nearest(source(a, i).value_or(0)), a);
    return picked;
  }

  [[nodiscard]] axis_weights weights_of(const resized_axis& a) const {
    axis_weights all{std::vector<std::size_t>(to_size(a.to) + 1), {}};
    for (std::size_t i = 0; i < to_size(a.to); ++i) {
      add_weights(a, source(a, i).value_or(0), all.terms);
      all.starts[i + 1] = all.terms.size();
    }
    return all;
  }

  [[nodiscard]] tensor resize(const tensor& x, std::size_t axis, const resized_axis& a) const {
    const axis_split along = split_at(x.shape(), axis);
    extents shape = x.shape();
    shape[axis] = a.to;
    const tensor_buffer y{x.type(), shape};
    if (mode == interpolation::nearest) {
      pick(a, along, along.inner * bit_width(x.type()) / 8, x.bytes().data(), y.bytes().data());
    } else {
      blend(a, along, x.values<double>().data(), y.values<double>().data());
    }
    return y.share();
  }

 private:
  static std::size_t clamped(double index, const resized_axis& a) {
    return static_cast<std::size_t>(std::clamp(index, 0.0, static_cast<double>(a.from - 1)));
  }

  [[nodiscard]] double nearest(double x) const {
    switch (rounding) {
      case nearest_mode::round_prefer_floor: return std::ceil(x - 0.5);
      case nearest_mode::round_prefer_ceil: return std::floor(x + 0.5);
      case nearest_mode::floor: return std::floor(x);
      default: return std::ceil(x);
    }
  }

  void pick(const resized_axis& a, const axis_split& along, std::size_t bytes, const std::byte* x,
            std::byte* y) const {
    const std::vector<std::size_t> picked = nearest_indices(a);
    for (std::size_t outer = 0; outer < along.outer; ++outer) {
      for (const std::size_t index : picked) {
        std::memcpy(y, x + (outer * along.extent + index) * bytes, bytes);
        y += bytes;
      }
    }
  }

  /// Appends the weights of one output element. Elements outside repeat the edge, unless they are excluded.
  void add_weights(const resized_axis& a, double centre, std::vector<weighted_index>& weights) const {
    const double narrowing = antialias ? std::min(a.scale, 1.0F) : 1;
    const double radius = filter_radius(mode) / narrowing;
    const std::size_t first = weights.size();
    double sum = 0;
    for (auto i = static_cast<std::int64_t>(centre - radius); static_cast<double>(i) < centre + radius; ++i) {
      const auto at = static_cast<double>(i);
      const double weight = filter_weight(mode, (at - centre) * narrowing, cubic_coefficient);
      if (weight == 0 || (exclude_outside && (i < 0 || i >= a.from))) continue;
      weights.push_back({clamped(at, a), weight});
      sum += weight;
    }
    for (std::size_t i = first; i < weights.size(); ++i) weights[i].weight /= sum;
    if (weights.size() == first) weights.push_back({clamped(centre, a), 1});
  }

  void blend(const resized_axis& a, const axis_split& along, const double* x, double* y) const {
    const auto [starts, weights] = weights_of(a);
    for (std::size_t outer = 0; outer < along.outer; ++outer) {
      std::size_t next = 0;
      for (const std::size_t end : std::span{starts}.subspan(1)) {
        std::fill_n(y, along.inner, 0.0);
        for (; next < end; ++next) {
          const double* from = x + (outer * along.extent + weights[next].index) * along.inner;
          for (std::size_t i = 0; i < along.inner; ++i) y[i] += weights[next].weight * from[i];
        }
        y += along.inner;
      }
    }
  }
};

}  // namespace graft::ops::detail
