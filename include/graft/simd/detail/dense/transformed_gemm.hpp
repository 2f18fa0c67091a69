#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/simd/detail/dense/packing.hpp>
#include <graft/simd/detail/dense/shares.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

// What Winograd's and Fourier's convolutions share. Both transform tiles of the input and the filters to some
// points, at each of which the convolution is a matrix product over the channels.
namespace graft::simd::detail {

/// A panel holds one [channels, columns] matrix for each point. `transform` goes from [taps, size] to
/// [points, size].
inline packed_matrix pack_transformed(
    const stored_weights& w, std::size_t points, thread_pool& pool,
    function_ref<void(const float* from, std::size_t size, float* to)> transform) {
  return {active<dense_kernels>().floats,
          {1, w.filters, points, w.channels},
          pool,
          [&](const packed_matrix::panel& panel) {
            const writable_bytes plain = allocate_bytes(w.filter_length() * panel.row_size);
            pack_float_panel(w, panel.column, panel.columns, plain.bytes.data());
            transform(reinterpret_cast<const float*>(plain.bytes.data()),
                      w.channels * panel.row_size / sizeof(float), reinterpret_cast<float*>(panel.data));
          }};
}

/// A thread transforms a block of tiles, multiplies it by each panel, and transforms those products back, all
/// within its own cache.
class transformed_gemm {
 public:
  /// Writes a tile's [points, stride], and may fill up each point's last vector.
  using to_points = function_ref<void(std::size_t tile, float* to, std::size_t stride)>;
  /// Reads a tile's [points, stride], which is then free for other uses.
  using from_points =
      function_ref<void(std::size_t tile, float* from, std::size_t stride, const packed_matrix::panel&)>;

  transformed_gemm(const packed_matrix& weights, std::size_t tiles, std::size_t threads)
      : weights_{&weights},
        points_{weights.shape().segments},
        channels_{weights.shape().segment_length},
        point_stride_{weights.words().padded(channels_)},
        columns_{std::min(weights.words().panel_columns, weights.words().padded(weights.columns()))},
        tile_stride_{odd_lines(points_ * point_stride_)},
        product_stride_{odd_lines(points_ * columns_)},
        shares_{tiles, weights.panel_count(), weights.size() > 2 * tiles * tile_stride_ * sizeof(float),
                tiles * weights.size() / word_size, threads} {
    constexpr std::size_t cached_size = std::size_t{1200} << 10U;
    constexpr std::size_t least_block = 24;
    const bool weights_stay = weights.size() < cached_size * 2 / 3;
    const std::size_t fitting = cached_size / sizeof(float) / (tile_stride_ + product_stride_);
    block_ = std::min(shares_.most_rows(), weights_stay ? least_block : std::max(least_block, fitting));
  }

  /// For each thread.
  [[nodiscard]] std::size_t scratch_size() const {
    return block_ * (tile_stride_ + product_stride_) * sizeof(float);
  }

  void run(workers on, to_points transform, from_points transform_back) const {
    shares_.for_each(*on.pool, [&](index_range share, index_range panels) {
      auto* transformed = reinterpret_cast<float*>(on.scratch());
      float* products = transformed + block_ * tile_stride_;
      share.for_each_part(block_, [&](index_range block) {
        for (std::size_t i = 0; i < block.size(); ++i)
          transform(block.first + i, transformed + i * tile_stride_, point_stride_);
        for (std::size_t p = panels.first; p < panels.last; ++p) {
          const packed_matrix::panel panel = (*weights_)[p];
          multiply(transformed, block.size(), panel, (*weights_)[p + 1 < panels.last ? p + 1 : panels.first],
                   products);
          for (std::size_t i = 0; i < block.size(); ++i)
            transform_back(block.first + i, products + i * product_stride_, columns_, panel);
        }
      });
    });
  }

  struct window_count {
    std::size_t taps;
    std::size_t outputs;
  };

  /// Convolves a tile the plain way, in the memory of its products. A weight is the sum of its points, each
  /// times its `share`. `under` finds the channels that a tap meets, and `row_of` an output's place.
  [[gnu::cold]] void sum_directly(const packed_matrix::panel& panel, window_count count, float* sums,
                                  function_ref<float(std::size_t tap, std::size_t point)> share,
                                  function_ref<const float*(std::size_t tap, std::size_t output)> under,
                                  function_ref<std::size_t(std::size_t output)> row_of,
                                  const epilogue& finish) const {
    const auto add_multiple = [&](float factor, const float* row, float* to) {
      for (std::size_t column = 0; column < panel.columns; ++column) to[column] += factor * row[column];
    };
    float* weights = sums + count.outputs * columns_;  // There are more points than outputs.
    std::fill(sums, weights, 0.0F);
    for (std::size_t tap = 0; tap < count.taps; ++tap) {
      for (std::size_t channel = 0; channel < channels_; ++channel) {
        std::fill_n(weights, columns_, 0.0F);
        for (std::size_t point = 0; point < points_; ++point) {
          const std::byte* row = panel.data + (point * channels_ + channel) * panel.row_size;
          if (const float factor = share(tap, point); factor != 0)
            add_multiple(factor, reinterpret_cast<const float*>(row), weights);
        }
        for (std::size_t i = 0; i < count.outputs; ++i)
          add_multiple(under(tap, i)[channel], weights, sums + i * columns_);
      }
    }
    constexpr float one = 1;  // A product with it applies the epilogue.
    for (std::size_t i = 0; i < count.outputs; ++i) {
      weights_->words().multiply({.left = row_source::matrix(&one, 0, 1),
                                  .panel = reinterpret_cast<const std::byte*>(sums + i * columns_),
                                  .depth = 1,
                                  .finish = &finish,
                                  .place = {row_of(i), panel.column, 1, panel.columns}});
    }
  }

 private:
  /// Rows that are an odd number of cache lines apart do not compete for the same places in the cache.
  static std::size_t odd_lines(std::size_t floats) {
    constexpr std::size_t line = cache_line_size / sizeof(float);
    return (piece_count(floats, line) | 1U) * line;
  }

  void multiply(const float* transformed, std::size_t rows, const packed_matrix::panel& panel,
                const packed_matrix::panel& next, float* products) const {
    const std::size_t size = channels_ * panel.row_size;
    for (std::size_t point = 0; point < points_; ++point) {
      const epilogue plain{products + point * columns_, product_stride_};
      weights_->words().multiply({.left = row_source::matrix(transformed + point * point_stride_,
                                                             tile_stride_ * sizeof(float), channels_),
                                  .panel = panel.data + point * size,
                                  .depth = channels_,
                                  .finish = &plain,
                                  .place = {0, 0, rows, panel.columns},
                                  .upcoming = point + 1 == points_
                                                  ? std::span{next.data, channels_ * next.row_size}
                                                  : std::span{panel.data + (point + 1) * size, size}});
    }
  }

  const packed_matrix* weights_;
  std::size_t points_;
  std::size_t channels_;
  std::size_t point_stride_;  ///< This and the next three are in floats.
  std::size_t columns_;
  std::size_t tile_stride_;
  std::size_t product_stride_;
  shares shares_;
  std::size_t block_ = 0;
};

}  // namespace graft::simd::detail
