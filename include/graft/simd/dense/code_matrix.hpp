#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/isa.hpp>
#include <graft/simd/pieces.hpp>
#include <graft/simd/tables/weight_only.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/kernels/weight_only.hpp>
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
  };

  /// `code(row, column)` is a signed integer, and `scale(row, column)` a float.
  code_matrix(const code_width& width, layout shape, thread_pool& pool, const auto& code, const auto& scale)
      : width_{&width}, shape_{shape} {
    const std::size_t depth_words = piece_count(shape.depth, width.per_word);
    const std::size_t block_words = piece_count(shape.block, width.per_word);
    const std::size_t strip_size = (depth_words + piece_count(depth_words, block_words)) * width.lanes;
    const std::size_t groups = piece_count(shape.columns, group_columns());
    memory_ = os::allocate_huge_pages(groups * code_strips::group * strip_size * sizeof(std::uint32_t));
    auto* all = reinterpret_cast<std::uint32_t*>(memory_.bytes.data());
    strips_ = {all, strip_size, depth_words, block_words};
    pool.for_each(groups * code_strips::group, [&](std::size_t strip) {
      pack(strip * width.lanes, all + strip * strip_size, code, scale);
    });
  }

  [[nodiscard]] const code_width& width() const { return *width_; }
  [[nodiscard]] const layout& shape() const { return shape_; }
  [[nodiscard]] const code_strips& strips() const { return strips_; }
  [[nodiscard]] std::size_t group_columns() const { return code_strips::group * width_->lanes; }
  [[nodiscard]] std::size_t padded_depth() const { return strips_.depth_words * width_->per_word; }

 private:
  void pack(std::size_t first, std::uint32_t* to, const auto& code, const auto& scale) const {
    const std::size_t lanes = width_->lanes;
    const std::size_t bits = 32 / width_->per_word;
    const std::size_t used = std::min(lanes, shape_.columns - std::min(first, shape_.columns));
    std::fill_n(to, strips_.strip_size, 0U);
    for (std::size_t word = 0; word < strips_.depth_words; ++word, to += lanes) {
      const std::size_t top = word * width_->per_word;
      if (word % strips_.block_words == 0) {
        for (std::size_t lane = 0; lane < used; ++lane)
          to[lane] = std::bit_cast<std::uint32_t>(scale(top, first + lane));
        to += lanes;
      }
      const std::size_t count = std::min(width_->per_word, shape_.depth - top);
      for (std::size_t lane = 0; lane < used; ++lane) {
        std::uint32_t packed = 0;
        for (std::size_t i = count; i-- > 0;)
          packed =
              packed << bits | (static_cast<std::uint32_t>(code(top + i, first + lane)) & ((1U << bits) - 1));
        to[lane] = packed;
      }
    }
  }

  const code_width* width_;
  layout shape_;
  writable_bytes memory_;
  code_strips strips_{};
};

}  // namespace graft::simd::detail
