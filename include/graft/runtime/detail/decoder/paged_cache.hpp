#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/simd/detail/pieces.hpp>
#include <graft/simd/detail/tables/decoding.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace graft::detail {

/// The keys and values of all of a decoder's layers. It grows by a page at a time, so nothing in it moves.
class paged_cache {
  using line = simd::detail::cache_line;

 public:
  /// The keys or the values of one layer.
  struct part {
    std::size_t heads;
    std::size_t size;
    std::size_t start = 0;  ///< In a page of one sequence.
  };

  explicit paged_cache(bool has_halves) : has_halves_{has_halves} {}

  part add_part(std::size_t heads, std::size_t size) {
    const part added{heads, size, sequence_size_};
    sequence_size_ += heads * line{nullptr, 0, size, has_halves_}.page_size();
    return added;
  }

  /// What it holds is lost if the number of sequences changes.
  void reserve(std::size_t sequences, std::size_t tokens) {
    if (sequences != sequences_) *this = {has_halves_, sequence_size_, sequences};
    while (sequence_size_ > 0 && pages_.size() * line::page_tokens < tokens) {
      const writable_bytes page = os::allocate_huge_pages(sequences * sequence_size_);
      std::ranges::fill(page.bytes, std::byte{0});  // Stray bits could be subnormal, and slow to multiply.
      owners_.push_back(page);
      pages_.push_back(page.bytes.data());
    }
  }

  /// `index` counts the heads of all sequences.
  [[nodiscard]] line line_of(const part& which, std::size_t index) const {
    line found{pages_.data(), 0, which.size, has_halves_};
    found.offset =
        index / which.heads * sequence_size_ + which.start + index % which.heads * found.page_size();
    return found;
  }

 private:
  paged_cache(bool has_halves, std::size_t sequence_size, std::size_t sequences)
      : has_halves_{has_halves}, sequence_size_{sequence_size}, sequences_{sequences} {}

  bool has_halves_;
  std::size_t sequence_size_ = 0;
  std::size_t sequences_ = 0;
  std::vector<writable_bytes> owners_;
  std::vector<std::byte*> pages_;
};

}  // namespace graft::detail
