#pragma once

#include <graft/ops/detail/strided_walk.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/strided_copy.hpp>
#include <graft/simd/detail/pieces.hpp>
#include <graft/simd/detail/tables/elementwise.hpp>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

namespace graft::cpu::detail {

/// Cuts an output into blocks, and presents each broadcast input as an array for a block, or as one element.
/// Along a row, every input either runs or stands still. A block is part of a long row, or several short
/// ones, for which an input that is broadcast has to be spread out.
class broadcast_blocks {
 public:
  static constexpr std::size_t most_elements = 1024;

  struct block {
    std::size_t row;
    std::size_t column;
    std::size_t first;
    std::size_t size;
  };

  /// Reads the types and shapes of the inputs, of which some may be omitted.
  [[gnu::noinline]] broadcast_blocks(std::span<const std::int64_t> shape,
                                     std::span<const tensor_view> inputs) {
    std::vector<ints> strides;
    for (const tensor_view& x : inputs) {
      strides.push_back(ops::detail::broadcast_strides(shape_of(x), shape.size()));
      sources_.push_back({.size = element_size(x.type),
                          .is_single = x.size() == 1,
                          .is_whole = x.size() == element_count(shape)});
    }
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] != 1) add_outer(to_size(shape[axis]), strides, axis);
    }
    length_ = extents_.empty() ? 1 : extents_[0];
    rows_ = element_count(shape) / length_;
    constexpr std::size_t long_row = most_elements / 4;
    rows_per_block_ = length_ >= long_row ? 1 : std::min(rows_, most_elements / length_);
    blocks_per_row_ = simd::detail::piece_count(length_, most_elements);

    rooms_.push_back(0);
    for (const source& s : sources_) {
      const bool spreads = rows_per_block_ > 1 && !s.is_single && !s.is_whole;
      rooms_.push_back(rooms_.back() + (spreads ? most_elements * s.size : 0));
    }
  }

  [[nodiscard]] std::size_t count() const {
    return simd::detail::piece_count(rows_, rows_per_block_) * blocks_per_row_;
  }
  [[nodiscard]] std::size_t longest() const { return std::min(length_, most_elements) * rows_per_block_; }

  /// Where an input's part of the working memory starts. That of one past the last input is the total.
  [[nodiscard]] std::size_t room_for(std::size_t input) const { return rooms_[input]; }

  block operator[](std::size_t index) const {
    const std::size_t row = index / blocks_per_row_ * rows_per_block_;
    const std::size_t column = index % blocks_per_row_ * most_elements;
    return {row, column, row * length_ + column,
            std::min(length_ - column, most_elements) * std::min(rows_per_block_, rows_ - row)};
  }

  /// Unless it `is_first`, `room` must be as the call for an earlier block left it.
  [[nodiscard]] simd::detail::step_operand read(const block& b, std::size_t input, const std::byte* data,
                                                std::byte* room, bool is_first) const {
    const source& s = sources_[input];
    if (s.is_single) return {data, true};
    if (s.is_whole) return {data + b.first * s.size};
    const bool runs = s.strides[0] != 0;
    if (rows_per_block_ == 1) return {data + (row_offset(s, b.row) + (runs ? b.column : 0)) * s.size, !runs};
    if (is_first || s.varies_by_row) spread(s, b, data, room);
    return {room};
  }

 private:
  struct source {
    std::size_t size;
    bool is_single;
    bool is_whole;
    bool varies_by_row = false;
    std::vector<std::size_t> strides = {};
  };

  void add_outer(std::size_t extent, const std::vector<ints>& strides, std::size_t axis) {
    bool merges = !extents_.empty();
    for (std::size_t i = 0; merges && i < sources_.size(); ++i)
      merges = to_size(strides[i][axis]) == sources_[i].strides.back() * extents_.back();
    if (merges) {
      extents_.back() *= extent;
      return;
    }
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      sources_[i].varies_by_row = sources_[i].varies_by_row || (!extents_.empty() && strides[i][axis] != 0);
      sources_[i].strides.push_back(to_size(strides[i][axis]));
    }
    extents_.push_back(extent);
  }

  [[nodiscard]] std::size_t row_offset(const source& s, std::size_t row) const {
    std::size_t offset = 0;
    for (std::size_t axis = 1; axis + 1 < extents_.size(); row /= extents_[axis++])
      offset += row % extents_[axis] * s.strides[axis];
    return offset + row * s.strides.back();
  }

  [[gnu::noinline]] void spread(const source& s, const block& b, const std::byte* data,
                                std::byte* room) const {
    for (std::size_t row = b.row, done = 0; done < b.size; ++row, done += length_) {
      const std::byte* from = data + row_offset(s, row) * s.size;
      if (s.strides[0] != 0) {
        std::memcpy(room + done * s.size, from, length_ * s.size);
      } else {
        repeat_bytes(room + done * s.size, from, s.size, length_);
      }
    }
  }

  std::vector<source> sources_;
  std::vector<std::size_t> extents_;  ///< Innermost first.
  std::vector<std::size_t> rooms_;
  std::size_t length_;
  std::size_t rows_;
  std::size_t rows_per_block_;
  std::size_t blocks_per_row_;
};

}  // namespace graft::cpu::detail
