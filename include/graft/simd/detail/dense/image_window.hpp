#pragma once

#include <cstddef>

namespace graft::simd::detail {

/// How a window slides along one axis of an image.
struct sliding_axis {
  std::size_t extent = 1;
  std::size_t positions = 1;
  std::size_t taps = 1;
  std::size_t stride = 1;
  std::size_t dilation = 1;
  std::size_t before = 0;  ///< Padding.

  /// How many elements, padding included, lie under `count` consecutive positions.
  [[nodiscard]] std::size_t reach(std::size_t count) const {
    return (count - 1) * stride + (taps - 1) * dilation + 1;
  }
  [[nodiscard]] bool is_padded() const { return before > 0 || reach(positions) > extent; }
};

/// A window on images of shape [images, lines, pixels, channels]. A sequence has lines of one pixel, and a
/// matrix is a sequence under a window of one tap.
struct image_window {
  std::size_t images = 1;
  sliding_axis down = {};
  sliding_axis across = {};
  std::size_t channels = 1;

  static image_window of_matrix(std::size_t rows, std::size_t columns) {
    return {.down = {rows, rows}, .channels = columns};
  }

  [[nodiscard]] std::size_t taps() const { return down.taps * across.taps; }
  [[nodiscard]] std::size_t positions() const { return images * down.positions * across.positions; }
  [[nodiscard]] std::size_t line_size() const { return across.extent * channels; }
};

}  // namespace graft::simd::detail
