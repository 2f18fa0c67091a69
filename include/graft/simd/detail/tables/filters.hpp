#pragma once

#include <graft/simd/detail/dense/depthwise_line.hpp>
#include <graft/simd/detail/dense/epilogue.hpp>

#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// A square patch of an image. Its corner may lie in the padding, where the coordinates wrap around.
struct image_patch {
  const float* image;
  std::size_t lines;
  std::size_t pixels;
  std::size_t channels;
  std::size_t top;
  std::size_t left;
};

/// Undoes the transform of a filter along one axis: for each tap, what each point adds to it.
using tap_shares = std::array<std::array<float, 6>, 3>;

/// Winograd's F(side x side, 3 x 3). It turns a convolution into a matrix product for each of (side + 2)²
/// points.
struct winograd_transforms {
  std::size_t side;
  /// From [9, size] to [points, size], where the size is a whole number of vectors.
  void (*filters)(const float* from, std::size_t size, float* to);
  /// To [points, stride], in whole vectors. `zeros` stands for a pixel of padding.
  void (*input)(const image_patch&, const float* zeros, float* to, std::size_t stride);
  /// From [points, stride] to `lines` lines of the output, `line_rows` apart, of which `first` is the first.
  void (*output)(const float* from, std::size_t stride, const epilogue&, region first, std::size_t lines,
                 std::size_t line_rows);
  tap_shares taps;

  [[nodiscard]] std::size_t points() const { return (side + 2) * (side + 2); }
};

struct filter_kernels {
  void (*depthwise)(const depthwise_line&);
  winograd_transforms winograd_2;
  winograd_transforms winograd_4;

  template <class Set>
  static const filter_kernels& of();
};

}  // namespace graft::simd::detail
