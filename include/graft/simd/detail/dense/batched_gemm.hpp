#pragma once

#include <graft/simd/detail/dense/packing.hpp>
#include <graft/simd/detail/dense/shares.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace graft::simd::detail {

/// Products of [rows, depth] and [depth, columns] matrices that both change from run to run, so that each
/// panel is packed just before it is used.
class batched_gemm {
 public:
  struct sizes {
    std::size_t rows;
    std::size_t columns;
    std::size_t depth;
    bool is_right_transposed;
  };

  /// Which matrix of each side one product takes.
  struct pairing {
    std::size_t left;
    std::size_t right;
  };

  batched_gemm(sizes of, std::vector<pairing> pairings, std::size_t threads)
      : of_{of},
        pairings_{std::move(pairings)},
        words_{&active<dense_kernels>().floats},
        shares_{pairings_.size() * of.rows, piece_count(of.columns, words_->panel_columns),
                pairings_.size() == 1 && of.columns > of.rows,
                pairings_.size() * of.rows * of.columns * of.depth, threads} {}

  /// For each thread.
  [[nodiscard]] std::size_t scratch_size() const {
    return std::clamp<std::size_t>(of_.depth, 1, deepest) * words_->panel_columns * word_size;
  }

  void run(const float* left, const float* right, const epilogue& finish, workers on) const {
    shares_.for_each(*on.pool, [&](index_range all_rows, index_range panels) {
      all_rows.for_each_period(of_.rows, [&](std::size_t product, index_range its_rows) {
        const pairing pair = pairings_[product];
        its_rows.for_each_part(most_rows, [&](index_range rows) {
          for (std::size_t i = panels.first; i < panels.last; ++i) {
            const std::size_t column = i * words_->panel_columns;
            multiply(left + (pair.left * of_.rows + rows.first) * of_.depth,
                     right + pair.right * of_.depth * of_.columns, finish,
                     {product * of_.rows + rows.first, column, rows.size(),
                      std::min(words_->panel_columns, of_.columns - column)},
                     on.scratch());
          }
        });
      });
    });
  }

 private:
  static constexpr std::size_t deepest = 512;
  static constexpr std::size_t most_rows = 256;

  void multiply(const float* left, const float* right, const epilogue& finish, region place,
                std::byte* panel) const {
    if (of_.depth == 0) {  // The empty sum is 0 times 0, and still has to be finished.
      std::fill_n(panel, scratch_size(), std::byte{0});
      return words_->multiply({row_source::matrix(panel, 0, 1), panel, 1, &finish, place});
    }
    const auto& kernels = active<dense_kernels>();
    const epilogue unfinished{finish.output, finish.stride};
    for (std::size_t k = 0; k < of_.depth; k += deepest) {
      const std::size_t depth = std::min(deepest, of_.depth - k);
      const auto source = [&](std::size_t offset, std::size_t stride) {
        return panel_source{reinterpret_cast<const std::byte*>(right + offset), stride * word_size, depth,
                            place.columns};
      };
      if (of_.is_right_transposed) {
        kernels.pack_columns(source(place.column * of_.depth + k, of_.depth), panel);
      } else {
        kernels.pack_rows(source(k * of_.columns + place.column, of_.columns), panel);
      }
      words_->multiply({.left = row_source::matrix(left + k, of_.depth * word_size, depth),
                        .panel = panel,
                        .depth = depth,
                        .finish = k + depth == of_.depth ? &finish : &unfinished,
                        .place = place,
                        .resumes = k > 0});
    }
  }

  sizes of_;
  std::vector<pairing> pairings_;
  const arithmetic* words_;
  shares shares_;
};

}  // namespace graft::simd::detail
