#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/detail/dense/panel_product.hpp>
#include <graft/simd/detail/pieces.hpp>

#include <algorithm>
#include <cstddef>

namespace graft::simd::detail {

/// The weights of a product, laid out in the order in which the instruction set in use reads them. A grouped
/// convolution has a matrix for each group.
class packed_matrix {
 public:
  struct panel {
    std::byte* data;
    std::size_t group;
    std::size_t column;  ///< Counted across all groups.
    std::size_t columns;
    std::size_t row_size;  ///< In bytes.
  };

  struct layout {
    std::size_t groups;
    std::size_t columns;   ///< Of each group.
    std::size_t segments;  ///< Of each row on the left.
    std::size_t segment_length;
  };

  /// `fill` writes one panel.
  packed_matrix(const arithmetic& words, layout shape, thread_pool& pool,
                function_ref<void(const panel&)> fill)
      : words_{&words},
        shape_{shape},
        panels_per_group_{piece_count(shape.columns, words.panel_columns)},
        memory_{os::allocate_huge_pages(shape.groups * words.padded(shape.columns) * depth() * word_size)} {
    if (depth() > 0) pool.for_each(panel_count(), [&](std::size_t index) { fill((*this)[index]); });
  }

  [[nodiscard]] const arithmetic& words() const { return *words_; }
  [[nodiscard]] const layout& shape() const { return shape_; }
  [[nodiscard]] std::size_t columns() const { return shape_.groups * shape_.columns; }
  [[nodiscard]] std::size_t segment_words() const { return words_->words(shape_.segment_length); }
  [[nodiscard]] std::size_t depth() const { return shape_.segments * segment_words(); }
  [[nodiscard]] std::size_t size() const { return memory_.bytes.size(); }
  [[nodiscard]] std::size_t panel_count() const { return shape_.groups * panels_per_group_; }

  [[nodiscard]] panel operator[](std::size_t index) const {
    const std::size_t group = index / panels_per_group_;
    const std::size_t first = index % panels_per_group_ * words_->panel_columns;
    const std::size_t columns = std::min(words_->panel_columns, shape_.columns - first);
    return {memory_.bytes.data() + (group * words_->padded(shape_.columns) + first) * depth() * word_size,
            group, group * shape_.columns + first, columns, words_->padded(columns) * word_size};
  }

 private:
  const arithmetic* words_;
  layout shape_;
  std::size_t panels_per_group_;
  writable_bytes memory_;
};

}  // namespace graft::simd::detail
