#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/simd/detail/dense/packed_matrix.hpp>
#include <graft/simd/detail/dense/shares.hpp>

#include <algorithm>
#include <cstddef>
#include <span>

namespace graft::simd::detail {

/// Rows that are an odd number of cache lines apart do not compete for the same places in the cache.
constexpr std::size_t odd_lines(std::size_t floats) {
  constexpr std::size_t line = cache_line_size / sizeof(float);
  return (piece_count(floats, line) | 1U) * line;
}

/// What Winograd's and Fourier's convolutions share. Both transform the filters and tiles of the input to
/// some points, at each of which the convolution is a matrix product over the channels. A block of tiles is
/// [tiles, points, channels], and its products with a panel are [tiles, points, columns].
class transformed_gemm {
 public:
  /// `weights` tell the channels and the panels.
  transformed_gemm(const packed_matrix& weights, std::size_t points)
      : words_{&weights.words()},
        points_{points},
        depth_{weights.segment_words()},
        point_stride_{words_->padded(depth_)},
        columns_{std::min(words_->panel_columns, words_->padded(weights.columns()))},
        tile_stride_{odd_lines(points * point_stride_)},
        product_stride_{odd_lines(points * columns_)} {}

  // All in words.
  [[nodiscard]] std::size_t point_stride() const { return point_stride_; }
  [[nodiscard]] std::size_t tile_stride() const { return tile_stride_; }
  [[nodiscard]] std::size_t columns() const { return columns_; }
  [[nodiscard]] std::size_t product_stride() const { return product_stride_; }

  /// A panel's [channels, columns] matrices, one for each point.
  struct transformed_panel {
    const std::byte* data;
    std::size_t step;  ///< In bytes.
    std::size_t columns;
  };

  /// `upcoming(point)` is the memory to fetch during that product.
  void multiply(const float* tiles, std::size_t count, transformed_panel panel, float* products,
                function_ref<std::span<const std::byte>(std::size_t)> upcoming) const {
    static constexpr requantization as_sums{.output = stored_as::sums};
    for (std::size_t point = 0; point < points_; ++point) {
      const epilogue plain{
          .output = products + point * columns_, .stride = product_stride_, .integer = &as_sums};
      words_->multiply(
          {.left = row_source::matrix(tiles + point * point_stride_, tile_stride_ * sizeof(float), depth_),
           .panel = panel.data + point * panel.step,
           .depth = depth_,
           .finish = &plain,
           .place = {0, 0, count, panel.columns},
           .upcoming = upcoming(point)});
    }
  }

 private:
  const arithmetic* words_;
  std::size_t points_;
  std::size_t depth_;
  std::size_t point_stride_;
  std::size_t columns_;
  std::size_t tile_stride_;
  std::size_t product_stride_;
};

}  // namespace graft::simd::detail
