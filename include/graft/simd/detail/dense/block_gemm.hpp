#pragma once

#include <graft/simd/detail/dense/block_matrix.hpp>
#include <graft/simd/detail/dense/shares.hpp>

#include <algorithm>
#include <cstddef>
#include <span>

namespace graft::simd::detail {

/// Floats times some `block_matrix`es of one depth. The floats are rounded once, and the threads share out
/// the columns of all the matrices together.
class block_gemm {
 public:
  /// With `is_gated` there are two matrices of one width, and the second's result multiplies the first's.
  block_gemm(std::span<const block_matrix> layers, bool is_gated, std::size_t rows, std::size_t depth,
             std::size_t threads)
      : kernels_{&active<block_product_kernels>()},
        layers_{layers.first(is_gated ? 1 : layers.size())},
        gated_{is_gated ? &layers[1] : nullptr},
        rows_{rows},
        depth_{depth},
        shares_{tiles(), groups(layers_), true,
                std::max(rows, rows_per_read) * depth * groups(layers) * kernels_->lanes, threads} {}

  /// Shared by the threads.
  [[nodiscard]] std::size_t scratch_size() const { return rows_ * steps() * sizeof(rounded_block); }

  /// There is an epilogue for each matrix.
  void run(const float* left, std::span<const epilogue> finishes, std::byte* scratch,
           thread_pool& pool) const {
    auto* rounded = reinterpret_cast<rounded_block*>(scratch);
    const std::size_t parts = std::min(pool.size(), tiles());
    pool.for_each(parts, [&](std::size_t part) {
      const index_range rows = rows_of(index_range{0, tiles()}.part(part, parts));
      for (std::size_t row = rows.first; row < rows.last; row += kernels_->tile_rows) {
        kernels_->round(left + row * depth_, depth_,
                        {rounded + row * steps(), std::min(kernels_->tile_rows, rows.last - row)});
      }
    });
    const std::size_t most_tiles = std::max<std::size_t>(cached_bytes / (kernels_->tile_rows * depth_), 4);
    shares_.for_each(pool, [&](index_range all_tiles, index_range some_groups) {
      all_tiles.for_each_part(
          most_tiles, [&](index_range some) { multiply(rounded, rows_of(some), some_groups, finishes); });
    });
  }

 private:
  /// So many codes of the left operand stay in the second-level cache while the weights stream past.
  static constexpr std::size_t cached_bytes = std::size_t{224} << 10U;

  /// Reading the weights from memory takes as long as multiplying so many rows.
  static constexpr std::size_t rows_per_read = 8;

  static std::size_t groups(std::span<const block_matrix> layers) {
    std::size_t all = 0;
    for (const block_matrix& layer : layers) all += layer.groups();
    return all;
  }

  [[nodiscard]] std::size_t steps() const { return piece_count(depth_, rounded_block::size); }
  [[nodiscard]] std::size_t tiles() const { return piece_count(rows_, kernels_->tile_rows); }
  [[nodiscard]] index_range rows_of(index_range some_tiles) const {
    return {some_tiles.first * kernels_->tile_rows, std::min(some_tiles.last * kernels_->tile_rows, rows_)};
  }

  void multiply(const rounded_block* rounded, index_range rows, index_range some_groups,
                std::span<const epilogue> finishes) const {
    const rounded_block* left = rounded + rows.first * steps();
    for (std::size_t i = 0, before = 0; i < layers_.size(); before += layers_[i++].groups()) {
      const std::size_t end = std::min(some_groups.last, before + layers_[i].groups());
      for (std::size_t group = std::max(some_groups.first, before); group < end; ++group) {
        layers_[i].multiply(left, rows.first, rows.size(), group - before, finishes[i], false);
        if (gated_ != nullptr) gated_->multiply(left, rows.first, rows.size(), group, finishes[1], true);
      }
    }
  }

  const block_product_kernels* kernels_;
  std::span<const block_matrix> layers_;
  const block_matrix* gated_;
  std::size_t rows_;
  std::size_t depth_;
  shares shares_;
};

}  // namespace graft::simd::detail
