#pragma once

#include <graft/core/numeric.hpp>
#include <graft/simd/detail/dense/image_window.hpp>
#include <graft/simd/detail/dense/transformed_gemm.hpp>
#include <graft/simd/detail/tables/filters.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/filters.hpp>
#endif

#include <algorithm>
#include <cstddef>
#include <vector>

namespace graft::simd::detail {

/// A 3 x 3 convolution with strides of 1, planned for one shape.
class winograd_convolution {
 public:
  static packed_matrix pack(const stored_weights& w, const winograd_transforms& transforms,
                            thread_pool& pool) {
    return pack_transformed(w, transforms.points(), pool, transforms.filters);
  }

  winograd_convolution(const packed_matrix& weights, const winograd_transforms& transforms,
                       const image_window& window, std::size_t threads)
      : transforms_{&transforms},
        window_{window},
        down_{piece_count(window.down.positions, transforms.side)},
        across_{piece_count(window.across.positions, transforms.side)},
        products_{weights, window.images * down_ * across_, threads},
        zeros_(window.channels) {}

  /// For each thread.
  [[nodiscard]] std::size_t scratch_size() const { return products_.scratch_size(); }

  void run(const float* input, const epilogue& finish, workers on) const {
    const std::size_t lines = window_.down.positions;
    const std::size_t pixels = window_.across.positions;
    products_.run(
        on,
        [&](std::size_t patch, float* to, std::size_t stride) {
          transforms_->input(patch_at(input, corner_of(patch)), zeros_.data(), to, stride);
        },
        [&](std::size_t patch, float* products, std::size_t stride, const packed_matrix::panel& panel) {
          const corner at = corner_of(patch);
          const region first{(at.image * lines + at.line) * pixels + at.pixel, panel.column,
                             std::min(transforms_->side, pixels - at.pixel), panel.columns};
          const std::size_t height = std::min(transforms_->side, lines - at.line);
          if (is_finite_patch(products, stride))
            return transforms_->output(products, stride, finish, first, height, pixels);
          convolve_directly(patch_at(input, at), panel, finish, first, height, products);
        });
  }

 private:
  struct corner {
    std::size_t image;
    std::size_t line;
    std::size_t pixel;
  };

  [[nodiscard]] corner corner_of(std::size_t patch) const {
    return {patch / across_ / down_, patch / across_ % down_ * transforms_->side,
            patch % across_ * transforms_->side};
  }

  [[nodiscard]] image_patch patch_at(const float* input, corner at) const {
    return {input + at.image * window_.down.extent * window_.line_size(),
            window_.down.extent,
            window_.across.extent,
            window_.channels,
            at.line - window_.down.before,
            at.pixel - window_.across.before};
  }

  /// Every pixel of a patch goes into one of its four corner points.
  [[nodiscard]] bool is_finite_patch(const float* products, std::size_t stride) const {
    const std::size_t across = (transforms_->side + 1) * stride;
    const std::size_t down = (transforms_->side + 2) * across;
    return is_finite(products[0] + products[across] + products[down] + products[down + across]);
  }

  /// The transforms would spread a NaN or an infinity over the whole patch, and not just the windows it is
  /// in.
  [[gnu::cold]] void convolve_directly(const image_patch& patch, const packed_matrix::panel& panel,
                                       const epilogue& finish, region first, std::size_t lines,
                                       float* sums) const {
    const std::size_t span = transforms_->side + 2;
    products_.sum_directly(
        panel, {9, lines * first.rows}, sums,
        [&](std::size_t tap, std::size_t point) {
          return transforms_->taps[tap / 3][point / span] * transforms_->taps[tap % 3][point % span];
        },
        [&](std::size_t tap, std::size_t i) {
          return patch.pixel(i / first.rows + tap / 3, i % first.rows + tap % 3, zeros_.data());
        },
        [&](std::size_t i) { return first.row + i / first.rows * window_.across.positions + i % first.rows; },
        finish);
  }

  const winograd_transforms* transforms_;
  image_window window_;
  std::size_t down_;  ///< Patches.
  std::size_t across_;
  transformed_gemm products_;
  std::vector<float> zeros_;
};

}  // namespace graft::simd::detail
