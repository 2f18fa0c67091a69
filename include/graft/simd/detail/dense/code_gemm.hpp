#pragma once

#include <graft/simd/detail/dense/code_matrix.hpp>
#include <graft/simd/detail/dense/packing.hpp>
#include <graft/simd/detail/dense/shares.hpp>

#include <algorithm>
#include <cstddef>
#include <numeric>

namespace graft::simd::detail {

/// Floats times a `code_matrix`. A few rows meet the codes in registers. For more, a slice of the matrix at a
/// time is expanded in the cache, where the float kernel reads it.
class code_gemm {
 public:
  code_gemm(const code_matrix& weights, std::size_t rows, std::size_t threads)
      : weights_{&weights},
        floats_{&active<dense_kernels>().floats},
        is_thin_{rows <= thin_code_product::most_rows},
        rows_{rows},
        panel_columns_{is_thin_ ? weights.group_columns() : floats_->panel_columns},
        shares_{is_thin_ ? 1 : rows, piece_count(weights.shape().columns, panel_columns_),
                weights.shape().columns > rows, rows * weights.shape().columns * weights.shape().depth,
                threads} {}

  /// For each thread.
  [[nodiscard]] std::size_t scratch_size() const {
    return (is_thin_ ? rows_ * (weights_->padded_depth() + weights_->blocks()) : deepest * panel_columns_) *
           sizeof(float);
  }

  void run(const float* left, const epilogue& finish, workers on) const {
    shares_.for_each(*on.pool, [&](index_range all_rows, index_range panels) {
      auto* scratch = reinterpret_cast<float*>(on.scratch());
      if (is_thin_) return multiply_thin(left, finish, place_of({0, rows_}, panels), scratch);
      all_rows.for_each_part(most_rows, [&](index_range rows) {
        for (std::size_t i = panels.first; i < panels.last; ++i)
          multiply_panel(left, finish, place_of(rows, {i, i + 1}), scratch);
      });
    });
  }

 private:
  static constexpr std::size_t deepest = 512;
  static constexpr std::size_t most_rows = 256;

  [[nodiscard]] region place_of(index_range rows, index_range panels) const {
    const std::size_t column = panels.first * panel_columns_;
    return {rows.first, column, rows.size(),
            std::min(panels.size() * panel_columns_, weights_->shape().columns - column)};
  }

  void multiply_thin(const float* left, const epilogue& finish, region place, float* padded) const {
    const std::size_t depth = weights_->shape().depth;
    const std::size_t stride = weights_->padded_depth();
    for (std::size_t row = 0; row < rows_; ++row)
      std::fill_n(std::copy_n(left + row * depth, depth, padded + row * stride), stride - depth, 0.0F);
    float* block_sums = padded + rows_ * stride;
    if (weights_->strips().zero_points_at != 0) sum_blocks(left, block_sums);
    weights_->width().multiply({padded, block_sums, weights_->strips(), &finish, place});
  }

  void sum_blocks(const float* left, float* sums) const {
    const code_matrix::layout& shape = weights_->shape();
    for (std::size_t first = 0; first < shape.depth; first += shape.block) {
      for (std::size_t row = 0; row < rows_; ++row) {
        const float* block = left + row * shape.depth + first;
        *sums++ = std::reduce(block, block + std::min(shape.block, shape.depth - first));
      }
    }
  }

  void multiply_panel(const float* left, const epilogue& finish, region place, float* panel) const {
    const code_width& width = weights_->width();
    const std::size_t whole = weights_->shape().depth;
    const epilogue unfinished{finish.output, finish.stride};
    for (std::size_t k = 0; k < whole; k += deepest) {
      const std::size_t depth = std::min(deepest, whole - k);
      width.expand({weights_->strips(), place.column / width.lanes, piece_count(place.columns, width.lanes),
                    k / width.per_word, piece_count(depth, width.per_word)},
                   panel);
      floats_->multiply(
          {.left = row_source::matrix(left + place.row * whole + k, whole * sizeof(float), depth),
           .panel = reinterpret_cast<const std::byte*>(panel),
           .depth = depth,
           .finish = k + depth == whole ? &finish : &unfinished,
           .place = place,
           .resumes = k > 0});
    }
  }

  const code_matrix* weights_;
  const arithmetic* floats_;
  bool is_thin_;
  std::size_t rows_;
  std::size_t panel_columns_;
  shares shares_;
};

}  // namespace graft::simd::detail
