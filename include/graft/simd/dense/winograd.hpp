#pragma once

#include <graft/simd/dense/image_window.hpp>
#include <graft/simd/dense/packing.hpp>
#include <graft/simd/dense/shares.hpp>
#include <graft/simd/tables/filters.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/kernels/filters.hpp>
#endif

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace graft::simd::detail {

/// Transforms 3 x 3 filters. A panel holds one [channels, columns] matrix for each point.
inline packed_matrix pack_winograd(const stored_weights& w, const winograd_transforms& transforms,
                                   thread_pool& pool) {
  return {active<dense_kernels>().floats,
          {1, w.filters, transforms.points(), w.channels},
          pool,
          [&](const packed_matrix::panel& panel) {
            const writable_bytes plain = allocate_bytes(w.filter_length() * panel.row_size);
            pack_float_panel(w, panel.column, panel.columns, plain.bytes.data());
            transforms.filters(reinterpret_cast<const float*>(plain.bytes.data()),
                               w.channels * panel.row_size / sizeof(float),
                               reinterpret_cast<float*>(panel.data));
          }};
}

/// A 3 x 3 convolution with strides of 1, planned for one shape. A thread transforms a block of patches,
/// multiplies it by each panel, and transforms those products back, all within its own cache.
class winograd_convolution {
 public:
  winograd_convolution(const packed_matrix& weights, const winograd_transforms& transforms,
                       const image_window& window, std::size_t threads)
      : weights_{&weights},
        transforms_{&transforms},
        window_{window},
        down_{piece_count(window.down.positions, transforms.side)},
        across_{piece_count(window.across.positions, transforms.side)},
        patch_stride_{odd_lines(transforms.points() * window.channels)},
        product_stride_{odd_lines(transforms.points() * weights.words().panel_columns)},
        shares_{patches(), weights.panel_count(),
                weights.size() > 2 * patches() * patch_stride_ * sizeof(float),
                patches() * weights.size() / word_size, threads},
        zeros_(window.channels) {
    constexpr std::size_t cached_size = std::size_t{1200} << 10U;
    constexpr std::size_t least_block = 24;
    const bool weights_stay = weights.size() < cached_size * 2 / 3;
    const std::size_t fitting = cached_size / sizeof(float) / (patch_stride_ + product_stride_);
    block_ = std::min(shares_.most_rows(), weights_stay ? least_block : std::max(least_block, fitting));
  }

  /// For each thread.
  [[nodiscard]] std::size_t scratch_size() const {
    return block_ * (patch_stride_ + product_stride_) * sizeof(float);
  }

  void run(const float* input, const epilogue& finish, workers on) const {
    shares_.for_each(*on.pool, [&](index_range share, index_range panels) {
      auto* transformed = reinterpret_cast<float*>(on.scratch());
      float* products = transformed + block_ * patch_stride_;
      share.for_each_part(block_, [&](index_range block) {
        transform_patches(input, block, transformed);
        for (std::size_t i = panels.first; i < panels.last; ++i) {
          const packed_matrix::panel panel = (*weights_)[i];
          multiply(transformed, block.size(), panel, (*weights_)[i + 1 < panels.last ? i + 1 : panels.first],
                   products);
          transform_back(products, block, panel, finish);
        }
      });
    });
  }

 private:
  struct corner {
    std::size_t image;
    std::size_t line;
    std::size_t pixel;
  };

  /// Rows that are an odd number of cache lines apart do not compete for the same places in the cache.
  static std::size_t odd_lines(std::size_t floats) {
    constexpr std::size_t line = cache_line_size / sizeof(float);
    return (piece_count(floats, line) | 1U) * line;
  }

  [[nodiscard]] std::size_t patches() const { return window_.images * down_ * across_; }
  [[nodiscard]] corner corner_of(std::size_t patch) const {
    return {patch / across_ / down_, patch / across_ % down_ * transforms_->side,
            patch % across_ * transforms_->side};
  }

  void transform_patches(const float* input, index_range block, float* to) const {
    for (std::size_t patch = block.first; patch < block.last; ++patch, to += patch_stride_) {
      const corner at = corner_of(patch);
      transforms_->input({input + at.image * window_.down.extent * window_.line_size(), window_.down.extent,
                          window_.across.extent, window_.channels, at.line - window_.down.before,
                          at.pixel - window_.across.before},
                         zeros_.data(), to);
    }
  }

  void multiply(const float* transformed, std::size_t rows, const packed_matrix::panel& panel,
                const packed_matrix::panel& next, float* products) const {
    const std::size_t depth = window_.channels;
    const std::size_t size = depth * panel.row_size;
    for (std::size_t point = 0; point < transforms_->points(); ++point) {
      const epilogue plain{products + point * weights_->words().panel_columns, product_stride_};
      const bool is_last = point + 1 == transforms_->points();
      weights_->words().multiply(
          {.left = row_source::matrix(transformed + point * depth, patch_stride_ * sizeof(float), depth),
           .panel = panel.data + point * size,
           .depth = depth,
           .finish = &plain,
           .place = {0, 0, rows, panel.columns},
           .upcoming = is_last ? std::span{next.data, depth * next.row_size}
                               : std::span{panel.data + (point + 1) * size, size}});
    }
  }

  void transform_back(const float* products, index_range block, const packed_matrix::panel& panel,
                      const epilogue& finish) const {
    const std::size_t lines = window_.down.positions;
    const std::size_t pixels = window_.across.positions;
    for (std::size_t patch = block.first; patch < block.last; ++patch, products += product_stride_) {
      const corner at = corner_of(patch);
      transforms_->output(products, weights_->words().panel_columns, finish,
                          {(at.image * lines + at.line) * pixels + at.pixel, panel.column,
                           std::min(transforms_->side, pixels - at.pixel), panel.columns},
                          std::min(transforms_->side, lines - at.line), pixels);
    }
  }

  const packed_matrix* weights_;
  const winograd_transforms* transforms_;
  image_window window_;
  std::size_t down_;  ///< Patches.
  std::size_t across_;
  std::size_t patch_stride_;  ///< In floats.
  std::size_t product_stride_;
  shares shares_;
  std::vector<float> zeros_;
  std::size_t block_ = 0;
};

}  // namespace graft::simd::detail
