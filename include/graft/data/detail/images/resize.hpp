#pragma once

#include <graft/data/detail/images/image.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace graft::data::detail {

inline double filter_radius(resize_filter filter) { return filter == resize_filter::bilinear ? 1 : 2; }

/// A triangle, or the Catmull-Rom spline.
inline double filter_weight(resize_filter filter, double distance) {
  if (distance >= filter_radius(filter)) return 0;
  if (filter == resize_filter::bilinear) return 1 - distance;
  if (distance < 1) return 1 - distance * distance * (2.5 - 1.5 * distance);
  return -0.5 * (distance - 1) * (distance - 2) * (distance - 2);
}

/// The run of source pixels along one axis whose weighted sum is one new pixel.
struct footprint {
  std::size_t first;
  std::vector<float> weights;

  [[nodiscard]] std::size_t end() const { return first + weights.size(); }

  /// `start` is the first of its pixels, and `stride` leads to the next.
  [[nodiscard]] std::uint8_t apply(const std::uint8_t* start, std::size_t stride) const {
    float sum = 0.5F;
    for (std::size_t i = 0; i < weights.size(); ++i) sum += weights[i] * start[i * stride];
    return static_cast<std::uint8_t>(std::clamp(sum, 0.0F, 255.0F));
  }
};

inline std::vector<footprint> footprints(std::size_t length, std::size_t scaled, std::size_t kept,
                                         resize_filter filter) {
  const double step = static_cast<double>(length) / static_cast<double>(scaled);
  const double widening = std::max(step, 1.0);
  const double reach = filter_radius(filter) * widening;
  // Half an odd margin rounds to even, as in torchvision's CenterCrop.
  const double skipped = std::nearbyint(static_cast<double>(scaled - kept) / 2);
  std::vector<footprint> all;
  all.reserve(kept);
  for (std::size_t i = 0; i < kept; ++i) {
    const double centre = (skipped + static_cast<double>(i) + 0.5) * step;
    const auto first = static_cast<std::size_t>(std::max(centre - reach + 0.5, 0.0));
    const std::size_t end = std::min(static_cast<std::size_t>(std::llround(centre + reach)), length);
    std::vector<float> weights(end - first);
    for (std::size_t at = first; at < end; ++at) {
      const double distance = std::abs(static_cast<double>(at) + 0.5 - centre) / widening;
      weights[at - first] = static_cast<float>(filter_weight(filter, distance));
    }
    const float total = std::accumulate(weights.begin(), weights.end(), 0.0F);
    for (float& weight : weights) weight /= total;
    all.push_back({first, std::move(weights)});
  }
  return all;
}

/// The middle `kept` pixels of the image when it is scaled to `scaled`. As in Pillow, the filter widens when
/// it shrinks, so that every pixel counts. Only the kept ones are computed.
inline image resize_and_crop(const image& source, image_size scaled, image_size kept, resize_filter filter) {
  const std::vector<footprint> across = footprints(source.size.width, scaled.width, kept.width, filter);
  const std::vector<footprint> down = footprints(source.size.height, scaled.height, kept.height, filter);
  const std::size_t channels = source.channels;
  const std::size_t top = down.front().first;

  image narrowed{{down.back().end() - top, kept.width}, channels};
  std::uint8_t* next = narrowed.bytes.data();
  for (std::size_t y = top; y < down.back().end(); ++y) {
    for (const footprint& column : across) {
      const std::uint8_t* const start = &source.bytes[(y * source.size.width + column.first) * channels];
      for (std::size_t c = 0; c < channels; ++c) *next++ = column.apply(start + c, channels);
    }
  }

  image result{kept, channels};
  const std::size_t row_bytes = kept.width * channels;
  next = result.bytes.data();
  for (const footprint& row : down) {
    const std::uint8_t* const start = &narrowed.bytes[(row.first - top) * row_bytes];
    for (std::size_t i = 0; i < row_bytes; ++i) *next++ = row.apply(start + i, row_bytes);
  }
  return result;
}

}  // namespace graft::data::detail
