#pragma once

#include <graft/simd/detail/dense/image_window.hpp>
#include <graft/simd/detail/dense/packing.hpp>
#include <graft/simd/detail/dense/transformed_gemm.hpp>
#include <graft/simd/detail/tables/sequence_filters.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/sequence_filters.hpp>
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace graft::simd::detail {

/// A convolution along one axis at a stride of 1, by a fast algorithm, planned for one shape. A dilated
/// filter only ever meets rows of one phase, so each phase is convolved as a plain sequence of its own.
///
/// The filters are transformed on each run. Stored that way they would be up to six times as large, and take
/// as long to read as they do to make.
class sequence_convolution {
 public:
  /// The transforms that take the least work. Null if none beats the plain algorithm.
  static const sequence_transforms* best_for(const packed_matrix& weights, const image_window& window) {
    // In multiply-adds of vectors, what a point costs to transform for a filter, and for a row.
    constexpr double filter_cost = 10;
    constexpr double row_cost = 12;
    const sliding_axis& along = window.down;
    const double per_tile = 1 + row_cost / static_cast<double>(window.channels) +
                            row_cost / static_cast<double>(weights.columns());
    auto least = static_cast<double>(window.positions() * along.taps);
    const sequence_transforms* best = nullptr;
    for (const sequence_transforms& one : active<sequence_filter_kernels>().methods) {
      if (along.taps < one.least_taps || along.taps > one.most_taps || weights.words().lanes == 1) continue;
      const auto tiles = static_cast<double>(window.images * tiles_of(along, one));
      const double work = static_cast<double>(one.points) * (tiles * per_tile + filter_cost);
      if (work < least) best = &one;
      least = std::min(least, work);
    }
    return best;
  }

  /// The weights are packed with a segment for each tap.
  sequence_convolution(const packed_matrix& weights, const sequence_transforms& transforms,
                       const image_window& window, std::size_t threads)
      : weights_{&weights},
        transforms_{&transforms},
        along_{window.down},
        images_{window.images},
        channels_{window.channels},
        step_{transforms.span - along_.taps + 1},
        tiles_{tiles_of(along_, transforms)},
        gemm_{weights, transforms.points},
        filter_stride_{odd_lines(channels_ * gemm_.columns())},
        shares_{images_ * tiles_, weights.panel_count(), weights.columns() > images_ * tiles_,
                images_ * tiles_ * filters_size(), threads},
        zeros_(channels_) {
    // Small filters share the cache with a small block. Larger ones have to serve more tiles on each pass.
    constexpr std::size_t small_block_size = std::size_t{64} << 10U;
    constexpr std::size_t most_kept = std::size_t{1} << 20U;
    const std::size_t fitting = small_block_size / (gemm_.tile_stride() + gemm_.product_stride()) / 6 * 6;
    block_ = filters_size() <= cached_size ? std::max<std::size_t>(fitting, 12)
             : filters_size() <= most_kept ? 36
                                           : 96;
    keeps_filters_ = filters_size() <= most_kept && shares_.most_rows() > block_;
    block_ = std::min(block_, shares_.most_rows());
  }

  /// For each thread.
  [[nodiscard]] std::size_t scratch_size() const {
    return (block_ * (gemm_.tile_stride() + gemm_.product_stride()) +
            (keeps_filters_ ? filters_size() : panel_size())) *
           sizeof(float);
  }

  void run(const float* input, const epilogue& finish, workers on) const {
    shares_.for_each(*on.pool, [&](index_range share, index_range panels) {
      auto* tiles = reinterpret_cast<float*>(on.scratch());
      float* products = tiles + block_ * gemm_.tile_stride();
      float* all_filters = products + block_ * gemm_.product_stride();
      share.for_each_part(block_, [&](index_range block) {
        const place first = place_of(block.first);
        place at = first;
        for (std::size_t i = 0; i < block.size(); ++i, advance(at))
          transforms_->input(rows_of(input, at), tiles + i * gemm_.tile_stride(), gemm_.point_stride());
        const auto streams = streams_of(input, finish, first, at);

        for (std::size_t p = panels.first; p < panels.last; ++p) {
          const packed_matrix::panel panel = (*weights_)[p];
          float* filters = all_filters + (keeps_filters_ ? p * panel_size() : 0);
          const std::size_t size = channels_ * panel.row_size;
          if (!keeps_filters_ || block.first == share.first) {
            transforms_->filters(reinterpret_cast<const float*>(panel.data), along_.taps,
                                 size / sizeof(float), filters, filter_stride_);
          }
          const transformed_gemm::transformed_panel right{reinterpret_cast<const std::byte*>(filters),
                                                          filter_stride_ * sizeof(float), panel.columns};
          gemm_.multiply(tiles, block.size(), right, products, [&](std::size_t point) {
            const std::size_t points = transforms_->points;
            if (keeps_filters_ && filters_size() <= cached_size)
              return part_of(streams[point % 3], (p - panels.first) * points + point, panels.size() * points,
                             3);
            if (keeps_filters_ || panel_size() > cached_size)
              return std::span{right.data + (point + 1) % points * right.step, size};
            const packed_matrix::panel next = (*weights_)[p + 1 < panels.last ? p + 1 : panels.first];
            return part_of({next.data, weights_->depth() * next.row_size}, point, points);
          });
          at = first;
          for (std::size_t i = 0; i < block.size(); ++i, advance(at))
            transform_back(input, at, products + i * gemm_.product_stride(), panel, finish);
        }
      });
    });
  }

 private:
  /// Of a tile's first output. The phases take turns, so that memory is visited nearly in order.
  struct place {
    std::size_t image;
    std::size_t position;
    std::size_t phase;
  };

  static constexpr std::size_t cached_size = std::size_t{200} << 10U;  ///< In floats.

  /// The share of a stream to fetch in one of some turns, if it gets every `period`th.
  static std::span<const std::byte> part_of(std::span<const std::byte> stream, std::size_t turn,
                                            std::size_t turns, std::size_t period = 1) {
    const index_range bytes = index_range{0, stream.size()}.part(turn / period, piece_count(turns, period));
    return stream.subspan(bytes.first, bytes.size());
  }

  static std::size_t tiles_of(const sliding_axis& along, const sequence_transforms& transforms) {
    const std::size_t round = (transforms.span - along.taps + 1) * along.dilation;
    return along.positions / round * along.dilation + std::min(along.positions % round, along.dilation);
  }

  /// In floats, once they are transformed.
  [[nodiscard]] std::size_t panel_size() const { return transforms_->points * filter_stride_; }
  [[nodiscard]] std::size_t filters_size() const { return weights_->panel_count() * panel_size(); }

  [[nodiscard]] place place_of(std::size_t tile) const {
    const std::size_t phase = tile % tiles_ % along_.dilation;
    return {tile / tiles_, (tile % tiles_ - phase) * step_ + phase, phase};
  }

  void advance(place& at) const {
    ++at.position;
    if (++at.phase == along_.dilation) at = {at.image, at.position + (step_ - 1) * along_.dilation, 0};
    if (at.position >= along_.positions) at = {at.image + 1, 0, 0};
  }

  [[nodiscard]] sequence_tile rows_of(const float* input, place at) const {
    return {input + at.image * along_.extent * channels_,
            along_.extent,
            channels_,
            at.position - along_.before,
            along_.dilation,
            zeros_.data()};
  }

  /// Roughly the output and the residual of the block from `first` to `end`, and the input of the next one.
  [[nodiscard]] std::array<std::span<const std::byte>, 3> streams_of(const float* input,
                                                                     const epilogue& finish, place first,
                                                                     place end) const {
    const auto row = [&](place at) {
      return at.image * along_.positions + at.position + at.phase * (step_ - 1);
    };
    const std::size_t count = std::max(row(end), row(first)) - row(first);
    const auto rows = [&](const void* matrix, std::size_t stride, std::size_t height, std::size_t from) {
      if (matrix == nullptr || from >= images_ * height) return std::span<const std::byte>{};
      return std::as_bytes(std::span{static_cast<const float*>(matrix) + from * stride,
                                     std::min(count, images_ * height - from) * stride});
    };
    const std::size_t lead = step_ * along_.dilation / 2;  // The first phase runs ahead of the others.
    return {rows(finish.output, finish.stride, along_.positions, row(first) + lead),
            rows(finish.residual, finish.stride, along_.positions, row(first) + lead),
            rows(input, channels_, along_.extent, row(end) + lead + along_.reach(1) / 2)};
  }

  void transform_back(const float* input, place at, const float* products, const packed_matrix::panel& panel,
                      const epilogue& finish) const {
    const epilogue phase = finish.every(along_.dilation, at.image * along_.positions + at.position);
    const std::size_t left = along_.positions - at.position;
    const region outputs{0, panel.column,
                         left >= step_ * along_.dilation ? step_ : piece_count(left, along_.dilation),
                         panel.columns};
    if (!transforms_->output(products, gemm_.columns(), phase, outputs))
      convolve_directly(rows_of(input, at), panel, phase, outputs.rows);
  }

  /// The transforms spread a NaN or an infinity over the whole tile, and not just the windows it is in.
  [[gnu::cold]] void convolve_directly(const sequence_tile& tile, const packed_matrix::panel& panel,
                                       const epilogue& finish, std::size_t rows) const {
    const epilogue unfinished{finish.output, finish.stride};
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t tap = 0; tap < along_.taps; ++tap) {
        weights_->words().multiply({.left = row_source::matrix(tile.row(row + tap), 0, channels_),
                                    .panel = panel.data + tap * channels_ * panel.row_size,
                                    .depth = channels_,
                                    .finish = tap + 1 == along_.taps ? &finish : &unfinished,
                                    .place = {row, panel.column, 1, panel.columns},
                                    .resumes = tap > 0});
      }
    }
  }

  const packed_matrix* weights_;
  const sequence_transforms* transforms_;
  sliding_axis along_;
  std::size_t images_;
  std::size_t channels_;
  std::size_t step_;   ///< The outputs of a tile.
  std::size_t tiles_;  ///< Of each sequence.
  transformed_gemm gemm_;
  std::size_t filter_stride_;  ///< In floats, from point to point.
  shares shares_;
  std::vector<float> zeros_;
  std::size_t block_ = 0;       ///< Tiles.
  bool keeps_filters_ = false;  ///< Or else each block transforms each panel anew.
};

}  // namespace graft::simd::detail
