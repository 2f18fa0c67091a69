#pragma once

#include <graft/simd/detail/dense/epilogue.hpp>

#include <cstddef>

namespace graft::simd::detail {

/// Rows of a sequence, `dilation` apart. The first may lie in the padding, where the index wraps around.
struct sequence_tile {
  const float* sequence;
  std::size_t length;
  std::size_t channels;
  std::size_t first;
  std::size_t dilation;
  const float* zeros;  ///< Stands for a row of padding.

  [[nodiscard, gnu::always_inline]] const float* row(std::size_t index) const {
    const std::size_t at = first + index * dilation;
    return at < length ? sequence + at * channels : zeros;
  }
};

/// A fast algorithm that slides a filter over a tile of `span` rows with a matrix product for each point.
struct sequence_transforms {
  std::size_t span;
  std::size_t points;
  /// From [taps, size] to [points, size], where the size is a whole number of vectors.
  void (*filters)(const float* from, std::size_t taps, std::size_t size, float* to);
  /// To [points, stride], in whole vectors.
  void (*input)(const sequence_tile&, float* to, std::size_t stride);
  /// From [points, stride] to the output. Returns false if a sum was NaN or infinite.
  bool (*output)(const float* from, std::size_t stride, const epilogue&, region);
  /// Undoes `filters`: what a point adds to a tap.
  float (*share)(std::size_t tap, std::size_t point);
};

struct sequence_filter_kernels {
  sequence_transforms winograd;
  sequence_transforms fourier_8;
  sequence_transforms fourier_16;
  sequence_transforms fourier_32;

  template <class Set>
  static const sequence_filter_kernels& of();
};

}  // namespace graft::simd::detail
