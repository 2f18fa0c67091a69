#pragma once

#include <graft/core/numeric.hpp>
#include <graft/simd/detail/dense/packing.hpp>
#include <graft/simd/detail/dense/shares.hpp>
#include <graft/simd/detail/dense/transformed_gemm.hpp>
#include <graft/simd/detail/dense/winograd_patches.hpp>
#include <graft/simd/detail/tables/filters.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/filters.hpp>
#endif

#include <algorithm>
#include <array>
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
        channels_{window.channels},
        patches_{window, transforms.side},
        gemm_{weights, transforms.points()},
        shares_{patches_.size(), weights.panel_count(),
                weights.size() > 2 * patches_.size() * gemm_.tile_stride() * sizeof(float),
                patches_.size() * weights.size() / word_size, threads},
        zeros_(window.channels) {
    constexpr std::size_t cached_size = std::size_t{1200} << 10U;
    constexpr std::size_t least_block = 24;
    const bool weights_stay = weights.size() < cached_size * 2 / 3;
    const std::size_t fitting = cached_size / sizeof(float) / (gemm_.tile_stride() + gemm_.product_stride());
    block_ = std::min(shares_.most_rows(), weights_stay ? least_block : std::max(least_block, fitting));
  }

  /// For each thread.
  [[nodiscard]] std::size_t scratch_size() const {
    return block_ * (gemm_.tile_stride() + gemm_.product_stride()) * sizeof(float);
  }

  void run(const float* input, const epilogue& finish, workers on) const {
    shares_.for_each(*on.pool, [&](index_range share, index_range panels) {
      auto* transformed = reinterpret_cast<float*>(on.scratch());
      float* products = transformed + block_ * gemm_.tile_stride();
      share.for_each_part(block_, [&](index_range block) {
        transform_patches(input, block, transformed);
        for (std::size_t i = panels.first; i < panels.last; ++i) {
          const packed_matrix::panel panel = (*weights_)[i];
          multiply(transformed, block.size(), panel, (*weights_)[i + 1 < panels.last ? i + 1 : panels.first],
                   products);
          transform_back(input, products, block, panel, finish);
        }
      });
    });
  }

 private:
  void transform_patches(const float* input, index_range block, float* to) const {
    for (std::size_t patch = block.first; patch < block.last; ++patch, to += gemm_.tile_stride())
      transforms_->input(patches_.inputs(patch, input), zeros_.data(), to, gemm_.point_stride());
  }

  void multiply(const float* transformed, std::size_t rows, const packed_matrix::panel& panel,
                const packed_matrix::panel& next, float* products) const {
    const std::size_t size = channels_ * panel.row_size;
    gemm_.multiply(transformed, rows, {panel.data, size, panel.columns}, products, [&](std::size_t point) {
      return point + 1 == transforms_->points() ? std::span{next.data, channels_ * next.row_size}
                                                : std::span{panel.data + (point + 1) * size, size};
    });
  }

  void transform_back(const float* input, float* products, index_range block,
                      const packed_matrix::panel& panel, const epilogue& finish) const {
    for (std::size_t patch = block.first; patch < block.last; ++patch, products += gemm_.product_stride()) {
      const patch_outputs to = patches_.outputs(patch, panel.column, panel.columns);
      if (is_finite_patch(products)) {
        transforms_->output(products, gemm_.columns(), finish, to);
      } else {
        convolve_directly(patches_.inputs(patch, input), to, panel, finish, products);
      }
    }
  }

  /// Every pixel of a patch goes into one of its four corner points.
  [[nodiscard]] bool is_finite_patch(const float* products) const {
    const std::size_t across = (transforms_->side + 1) * gemm_.columns();
    const std::size_t down = (transforms_->side + 2) * across;
    return is_finite(products[0] + products[across] + products[down] + products[down + across]);
  }

  /// One weight of the plain filter, from its transform.
  [[nodiscard]] float weight(const packed_matrix::panel& panel, std::size_t tap, std::size_t channel,
                             std::size_t column) const {
    const std::size_t span = transforms_->side + 2;
    float sum = 0;
    for (std::size_t y = 0; y < span; ++y) {
      for (std::size_t x = 0; x < span && transforms_->taps[tap / 3][y] != 0; ++x) {
        const std::byte* row = panel.data + ((y * span + x) * channels_ + channel) * panel.row_size;
        sum += transforms_->taps[tap / 3][y] * transforms_->taps[tap % 3][x] *
               reinterpret_cast<const float*>(row)[column];
      }
    }
    return sum;
  }

  /// The transforms would spread a NaN or an infinity over the whole patch, and not just the windows it is
  /// in.
  [[gnu::cold]] void convolve_directly(const image_patch<float>& from, const patch_outputs& to,
                                       const packed_matrix::panel& panel, const epilogue& finish,
                                       float* sums) const {
    const std::size_t lines = to.lines;
    const std::size_t pixels = to.first.rows;
    const std::size_t stride = gemm_.columns();
    std::fill_n(sums, lines * pixels * stride, 0.0F);
    for (std::size_t tap = 0; tap < 9; ++tap) {
      std::array<const float*, 16> under{};
      for (std::size_t i = 0; i < lines * pixels; ++i) {
        const std::size_t y = from.top + i / pixels + tap / 3;
        const std::size_t x = from.left + i % pixels + tap % 3;
        under[i] = y < from.lines && x < from.pixels ? from.image + (y * from.pixels + x) * channels_
                                                     : zeros_.data();
      }
      for (std::size_t channel = 0; channel < channels_; ++channel) {
        for (std::size_t column = 0; column < panel.columns; ++column) {
          const float factor = weight(panel, tap, channel, column);
          for (std::size_t i = 0; i < lines * pixels; ++i)
            sums[i * stride + column] += factor * under[i][channel];
        }
      }
    }
    constexpr float one = 1;  // A product with it applies the epilogue.
    for (std::size_t i = 0; i < lines * pixels; ++i) {
      weights_->words().multiply(
          {.left = row_source::matrix(&one, 0, 1),
           .panel = reinterpret_cast<const std::byte*>(sums + i * stride),
           .depth = 1,
           .finish = &finish,
           .place = {to.first.row + i / pixels * to.line_rows + i % pixels, panel.column, 1, panel.columns}});
    }
  }

  const packed_matrix* weights_;
  const winograd_transforms* transforms_;
  std::size_t channels_;
  winograd_patches patches_;
  transformed_gemm gemm_;
  shares shares_;
  std::vector<float> zeros_;
  std::size_t block_ = 0;
};

}  // namespace graft::simd::detail
