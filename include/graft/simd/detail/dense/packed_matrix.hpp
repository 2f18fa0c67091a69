#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/detail/dense/panel_product.hpp>
#include <graft/simd/detail/pieces.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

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
    std::size_t size;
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

  /// The same matrix, with these panels, which may differ in size.
  packed_matrix(const packed_matrix& like, std::span<const std::vector<std::byte>> panels)
      : words_{like.words_}, shape_{like.shape_}, panels_per_group_{like.panels_per_group_}, starts_{0} {
    for (const std::vector<std::byte>& each : panels) starts_.push_back(starts_.back() + each.size());
    memory_ = os::allocate_huge_pages(starts_.back());
    for (std::size_t i = 0; i < panels.size(); ++i) std::ranges::copy(panels[i], &memory_.bytes[starts_[i]]);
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
    const std::size_t row_size = words_->padded(columns) * word_size;
    const std::size_t start = starts_.empty()
                                  ? (group * words_->padded(shape_.columns) + first) * depth() * word_size
                                  : starts_[index];
    return {memory_.bytes.data() + start,
            group,
            group * shape_.columns + first,
            columns,
            row_size,
            starts_.empty() ? depth() * row_size : starts_[index + 1] - start};
  }

 private:
  const arithmetic* words_;
  layout shape_;
  std::size_t panels_per_group_;
  std::vector<std::size_t> starts_;  ///< Of panels that differ in size, and the end.
  writable_bytes memory_;
};

}  // namespace graft::simd::detail
