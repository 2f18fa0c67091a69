#pragma once

#include <graft/simd/detail/dense/epilogue.hpp>

#include <array>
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
  std::size_t least_taps;
  std::size_t most_taps;
  /// From [taps, size] to [points, stride], where the size is a whole number of vectors.
  void (*filters)(const float* from, std::size_t taps, std::size_t size, float* to, std::size_t stride);
  /// To [points, stride], in whole vectors.
  void (*input)(const sequence_tile&, float* to, std::size_t stride);
  /// From [points, stride] to the output. Returns false if a sum was NaN or infinite.
  bool (*output)(const float* from, std::size_t stride, const epilogue&, region);
};

struct sequence_filter_kernels {
  std::array<sequence_transforms, 4> methods;

  template <class Set>
  static const sequence_filter_kernels& of();
};

}  // namespace graft::simd::detail
