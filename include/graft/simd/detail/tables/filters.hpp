#pragma once

#include <graft/simd/detail/dense/depthwise_line.hpp>
#include <graft/simd/detail/dense/epilogue.hpp>
#include <graft/simd/detail/dense/winograd_patches.hpp>

#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// Undoes the transform of a filter along one axis: for each tap, what each point adds to it.
using tap_shares = std::array<std::array<float, 6>, 3>;

/// Winograd's F(side x side, 3 x 3). It turns a convolution into a matrix product for each of (side + 2)²
/// points.
struct winograd_transforms {
  std::size_t side;
  /// From [9, size] to [points, size], where the size is a whole number of vectors.
  void (*filters)(const float* from, std::size_t size, float* to);
  /// To [points, stride], in whole vectors. `zeros` stands for a pixel of padding.
  void (*input)(const image_patch<float>&, const float* zeros, float* to, std::size_t stride);
  /// From [points, stride].
  void (*output)(const float* from, std::size_t stride, const epilogue&, const patch_outputs&);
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
