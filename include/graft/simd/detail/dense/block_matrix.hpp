#pragma once

#include <graft/core/half.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/detail/dense/stored_codes.hpp>
#include <graft/simd/detail/tables/block_product.hpp>
#include <graft/simd/isa.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/block_product.hpp>
#endif

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace graft::simd::detail {

/// The right operand of a product as `block_weights`.
class block_matrix {
 public:
  struct format {
    std::size_t bits;
    std::size_t block;  ///< Rows that share a scale: whole rounded blocks of them, or all.
    bool has_half_scales;
    bool has_zero_points;
  };

  /// `parameters(row, column)` gives `block_parameters`.
  block_matrix(format form, stored_codes codes, const auto& parameters, thread_pool& pool)
      : kernels_{&active<block_product_kernels>()}, bits_{form.bits}, columns_{codes.columns} {
    const std::size_t steps = piece_count(codes.depth, rounded_block::size);
    const std::size_t steps_per_scale = piece_count(form.block, rounded_block::size);
    const std::size_t per_block = (form.has_half_scales ? 2U : 4U) + (form.has_zero_points ? 1U : 0U);
    const std::size_t group_size =
        group_columns() * (piece_count(steps, steps_per_scale) * per_block + steps * step_size());
    memory_ = os::allocate_huge_pages(groups() * group_size);
    weights_ = {memory_.bytes.data(), group_size,           steps,
                steps_per_scale,      form.has_half_scales, form.has_zero_points};
    pool.for_each(groups(), [&](std::size_t group) {
      const std::span<std::byte> room = memory_.bytes.subspan(group * group_size, group_size);
      std::ranges::fill(room, std::byte{});
      pack(group * group_columns(), codes, parameters, room.data());
    });
  }

  [[nodiscard]] std::size_t columns() const { return columns_; }
  [[nodiscard]] std::size_t group_columns() const { return block_weights::strips * kernels_->lanes; }
  [[nodiscard]] std::size_t groups() const { return piece_count(columns_, group_columns()); }

  /// `left` starts at `first_row`.
  void multiply(const rounded_block* left, std::size_t first_row, std::size_t rows, std::size_t group,
                const epilogue& finish, bool is_gated) const {
    const std::size_t column = group * group_columns();
    const region place{first_row, column, rows, std::min(group_columns(), columns_ - column)};
    (bits_ == 4 ? kernels_->int4 : kernels_->int8)({left, &weights_, &finish, place, is_gated});
  }

 private:
  /// The bytes of one column that meet a rounded block.
  [[nodiscard]] std::size_t step_size() const { return rounded_block::size * bits_ / 8; }

  void pack(std::size_t first, stored_codes codes, const auto& parameters, std::byte* to) const {
    const std::size_t used = std::min(group_columns(), columns_ - first);
    const std::size_t lanes = kernels_->lanes;
    for (std::size_t step = 0; step < weights_.steps; ++step) {
      const std::size_t top = step * rounded_block::size;
      if (step % weights_.steps_per_scale == 0) {
        for (std::size_t j = 0; j < used; ++j) write(parameters(top, first + j), j, to);
        to += group_columns() * ((weights_.has_half_scales ? 2U : 4U) + (weights_.has_zero_points ? 1U : 0U));
      }
      for (std::size_t j = 0; j < group_columns(); j += lanes, to += lanes * step_size()) {
        if (j >= used) continue;
        const region part{top, first + j, std::min(rounded_block::size, codes.depth - top),
                          std::min(lanes, used - j)};
        auto* words = reinterpret_cast<std::uint32_t*>(to);
        bits_ == 4 ? pack_strip<4>(codes, part, words) : pack_strip<8>(codes, part, words);
      }
    }
  }

  void write(block_parameters given, std::size_t column, std::byte* to) const {
    const float16 half = float16::from(given.scale);
    const std::size_t size = weights_.has_half_scales ? sizeof half : sizeof given.scale;
    std::memcpy(to + column * size, weights_.has_half_scales ? static_cast<const void*>(&half) : &given.scale,
                size);
    if (weights_.has_zero_points)
      to[group_columns() * size + column] = static_cast<std::byte>(given.zero_point + (1 << (bits_ - 1)));
  }

  template <std::size_t Bits>
  void pack_strip(stored_codes codes, region part, std::uint32_t* to) const {
    constexpr std::size_t per_word = 32 / Bits;
    for (std::size_t k = 0; k < part.rows; k += per_word, to += kernels_->lanes) {
      codes.read_words<Bits>({part.row + k, part.column, std::min(per_word, part.rows - k), part.columns},
                             to);
      for (std::uint32_t& word : std::span{to, part.columns})
        word = Bits == 4 ? interleaved(word) ^ 0x88888888U : word ^ 0x80808080U;
    }
  }

  /// Codes 0 to 7 in the order 0, 4, 1, 5, 2, 6, 3, 7.
  static std::uint32_t interleaved(std::uint32_t word) {
    std::uint32_t differs = (word ^ word >> 8U) & 0x0000ff00U;
    word ^= differs | differs << 8U;
    differs = (word ^ word >> 4U) & 0x00f000f0U;
    return word ^ (differs | differs << 4U);
  }

  const block_product_kernels* kernels_;
  std::size_t bits_;
  std::size_t columns_;
  writable_bytes memory_;
  block_weights weights_{};
};

}  // namespace graft::simd::detail
