#pragma once

#include <graft/core/extents.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

namespace graft::cpu::detail {

inline void copy_slice(std::byte* to, const std::byte* from, std::size_t size) {
  if (size == 4) {
    std::memcpy(to, from, 4);  // Single elements are common, and a call would take longer.
  } else {
    std::memcpy(to, from, size);
  }
}

/// Gathers along the middle axis of [outer, extent, inner], by indices that are known beforehand. Neighbours
/// that stay neighbours move together.
class slice_picker {
 public:
  [[gnu::noinline]] slice_picker(const axis_split& along, std::size_t element_size,
                                 std::span<const std::size_t> indices)
      : outer_{along.outer}, from_size_{along.extent * along.inner * element_size} {
    constexpr std::size_t longest = std::size_t{32} << 10U;  // So that threads can share a long run.
    const std::size_t size = along.inner * element_size;
    for (const std::size_t index : indices) {
      if (!runs_.empty() && runs_.back().from + runs_.back().size == index * size &&
          runs_.back().size < longest) {
        runs_.back().size += size;
      } else {
        runs_.push_back({index * size, to_size_, size});
      }
      to_size_ += size;
    }
  }

  [[gnu::noinline]] void run(const std::byte* from, std::byte* to, thread_pool& pool) const {
    if (to_size_ == 0) return;
    // A run is copied under several outer indices in turn, while they are in the cache.
    const std::size_t height =
        std::max<std::size_t>((std::size_t{8} << 10U) / std::max(from_size_, to_size_), 1);
    const std::size_t count = runs_.size();
    for_each_range(pool, simd::detail::piece_count(outer_, height) * count, height * to_size_ / count,
                   [&](std::size_t begin, std::size_t end) {
                     for (std::size_t block = begin / count; block * count < end; ++block) {
                       const std::size_t outer = block * height;
                       const std::size_t first = std::max(begin, block * count) - block * count;
                       for (const byte_run& r :
                            std::span{runs_}.first(std::min(count, end - block * count)).subspan(first))
                         copy_rows(from + outer * from_size_ + r.from, to + outer * to_size_ + r.to, r.size,
                                   std::min(height, outer_ - outer));
                     }
                   });
  }

 private:
  struct byte_run {
    std::size_t from;
    std::size_t to;
    std::size_t size;
  };

  void copy_rows(const std::byte* from, std::byte* to, std::size_t size, std::size_t rows) const {
    for (const std::size_t from_step = from_size_, to_step = to_size_; rows > 0;
         --rows, from += from_step, to += to_step)
      copy_slice(to, from, size);
  }

  std::size_t outer_;
  std::size_t from_size_;  ///< The bytes under one outer index.
  std::size_t to_size_ = 0;
  std::vector<byte_run> runs_;
};

}  // namespace graft::cpu::detail
