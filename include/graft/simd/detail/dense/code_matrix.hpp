#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/detail/dense/stored_codes.hpp>
#include <graft/simd/detail/pieces.hpp>
#include <graft/simd/detail/tables/weight_only.hpp>
#include <graft/simd/isa.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/weight_only.hpp>
#endif

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// The right operand of a product as `code_strips`. It takes as much memory as its codes and scales did.
class code_matrix {
 public:
  struct layout {
    std::size_t depth;
    std::size_t columns;
    std::size_t block;  ///< Rows that share a scale: whole words of them, or all.
    bool has_zero_points = false;
  };

  /// `parameters(row, column)` gives `block_parameters`.
  code_matrix(const code_width& width, layout shape, thread_pool& pool, stored_codes codes,
              const auto& parameters)
      : width_{&width}, shape_{shape} {
    const std::size_t depth_words = piece_count(shape.depth, width.per_word);
    const std::size_t block_words = piece_count(shape.block, width.per_word);
    const std::size_t codes_size = (depth_words + blocks()) * width.lanes;
    const std::size_t strip_size =
        codes_size + (shape.has_zero_points ? piece_count(blocks(), width.per_word) * width.lanes : 0);
    const std::size_t groups = piece_count(shape.columns, group_columns());
    memory_ = os::allocate_huge_pages(groups * code_strips::group * strip_size * sizeof(std::uint32_t));
    auto* all = reinterpret_cast<std::uint32_t*>(memory_.bytes.data());
    strips_ = {all, strip_size, depth_words, block_words, shape.has_zero_points ? codes_size : 0};
    pool.for_each(groups * code_strips::group, [&](std::size_t strip) {
      pack(strip * width.lanes, all + strip * strip_size, codes, parameters);
    });
  }

  [[nodiscard]] std::size_t blocks() const { return piece_count(shape_.depth, shape_.block); }
  [[nodiscard]] const code_width& width() const { return *width_; }
  [[nodiscard]] const layout& shape() const { return shape_; }
  [[nodiscard]] const code_strips& strips() const { return strips_; }
  [[nodiscard]] std::size_t group_columns() const { return code_strips::group * width_->lanes; }
  [[nodiscard]] std::size_t padded_depth() const { return strips_.depth_words * width_->per_word; }

 private:
  void pack(std::size_t first, std::uint32_t* to, stored_codes codes, const auto& parameters) const {
    const std::size_t lanes = width_->lanes;
    const std::size_t used = std::min(lanes, shape_.columns - std::min(first, shape_.columns));
    const std::size_t bits = 32 / width_->per_word;
    std::uint32_t* zero_points = to + strips_.zero_points_at;
    std::fill_n(to, strips_.strip_size, 0U);
    for (std::size_t word = 0; word < strips_.depth_words; ++word, to += lanes) {
      const std::size_t top = word * width_->per_word;
      if (word % strips_.block_words == 0) {
        const std::size_t block = word / strips_.block_words;
        for (std::size_t lane = 0; lane < used; ++lane) {
          const auto [scale, zero_point] = block_parameters{parameters(top, first + lane)};
          to[lane] = std::bit_cast<std::uint32_t>(scale);
          if (zero_point == 0) continue;
          zero_points[block / width_->per_word * lanes + lane] |=
              (static_cast<std::uint32_t>(zero_point) & ((1U << bits) - 1)) << (block * bits % 32);
        }
        to += lanes;
      }
      const region part{top, first, std::min(width_->per_word, shape_.depth - top), used};
      width_->per_word == 8 ? codes.read_words<4>(part, to) : codes.read_words<8>(part, to);
    }
  }

  const code_width* width_;
  layout shape_;
  writable_bytes memory_;
  code_strips strips_{};
};

}  // namespace graft::simd::detail
