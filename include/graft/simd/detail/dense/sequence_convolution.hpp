#pragma once

#include <graft/simd/detail/dense/image_window.hpp>
#include <graft/simd/detail/dense/transformed_gemm.hpp>
#include <graft/simd/detail/tables/sequence_filters.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/sequence_filters.hpp>
#endif

#include <algorithm>
#include <cstddef>
#include <vector>

namespace graft::simd::detail {

/// A convolution along one axis at a stride of 1, by a fast algorithm, planned for one shape. A dilated
/// filter only ever meets rows of one phase, so each phase is convolved as a plain sequence of its own.
class sequence_convolution {
 public:
  static packed_matrix pack(const stored_weights& w, const sequence_transforms& transforms,
                            thread_pool& pool) {
    return pack_transformed(w, transforms.points, pool, [&](const float* from, std::size_t size, float* to) {
      transforms.filters(from, w.taps, size, to);
    });
  }

  sequence_convolution(const packed_matrix& weights, const sequence_transforms& transforms,
                       const image_window& window, std::size_t threads)
      : transforms_{&transforms},
        along_{window.down},
        channels_{window.channels},
        step_{transforms.span - along_.taps + 1},
        tiles_{along_.positions / (step_ * along_.dilation) * along_.dilation +
               std::min(along_.positions % (step_ * along_.dilation), along_.dilation)},
        products_{weights, window.images * tiles_, threads},
        zeros_(channels_) {}

  /// For each thread.
  [[nodiscard]] std::size_t scratch_size() const { return products_.scratch_size(); }

  void run(const float* input, const epilogue& finish, workers on) const {
    products_.run(
        on,
        [&](std::size_t tile, float* to, std::size_t stride) {
          transforms_->input(rows_of(input, tile), to, stride);
        },
        [&](std::size_t tile, float* products, std::size_t stride, const packed_matrix::panel& panel) {
          const std::size_t first = first_position(tile);
          const epilogue phase = finish.every(along_.dilation, tile / tiles_ * along_.positions + first);
          const region place{0, panel.column,
                             std::min(step_, piece_count(along_.positions - first, along_.dilation)),
                             panel.columns};
          if (!transforms_->output(products, stride, phase, place))
            convolve_directly(rows_of(input, tile), panel, phase, place, products);
        });
  }

 private:
  /// The tiles of all phases take turns, so that memory is visited nearly in order.
  [[nodiscard]] std::size_t first_position(std::size_t tile) const {
    const std::size_t phase = tile % tiles_ % along_.dilation;
    return (tile % tiles_ - phase) * step_ + phase;
  }

  [[nodiscard]] sequence_tile rows_of(const float* input, std::size_t tile) const {
    return {input + tile / tiles_ * along_.extent * channels_,
            along_.extent,
            channels_,
            first_position(tile) - along_.before,
            along_.dilation,
            zeros_.data()};
  }

  /// The transforms spread a NaN or an infinity over the whole tile, and not just the windows it is in.
  [[gnu::cold]] void convolve_directly(const sequence_tile& tile, const packed_matrix::panel& panel,
                                       const epilogue& finish, region place, float* sums) const {
    products_.sum_directly(
        panel, {along_.taps, place.rows}, sums, transforms_->share,
        [&](std::size_t tap, std::size_t row) { return tile.row(row + tap); },
        [](std::size_t row) { return row; }, finish);
  }

  const sequence_transforms* transforms_;
  sliding_axis along_;
  std::size_t channels_;
  std::size_t step_;   ///< The outputs of a tile.
  std::size_t tiles_;  ///< Of each sequence.
  transformed_gemm products_;
  std::vector<float> zeros_;
};

}  // namespace graft::simd::detail
