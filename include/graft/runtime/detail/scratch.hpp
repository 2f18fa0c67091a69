#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/runtime/code.hpp>
#include <graft/runtime/detail/plan_check.hpp>
#include <graft/runtime/detail/slot.hpp>
#include <graft/runtime/kernel.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <vector>

namespace graft::detail {

/// The working memory that a session lends to kernels: one area for each that can run at the same time.
class scratch_areas {
 public:
  scratch_areas(std::size_t areas, std::size_t seats) : areas_(areas), no_scratch_(seats) {
    for (area& a : areas_) a.by_seat.resize(seats);
  }

  /// Runs `kernel` on `call` with the scratch that it needs.
  void run(const prepared_kernel& kernel, scratch_size need, kernel_call call) {
    if (need.shared == 0 && need.per_thread == 0) {
      call.scratch_by_seat = no_scratch_;
      return kernel.run(call);
    }
    const loan lent{take()};
    area& a = lent.taken;
    const std::size_t shared = rounded(need.shared);
    const std::size_t per_thread = rounded(need.per_thread);
    call.shared_scratch = grown_to(a.block, shared + per_thread * a.by_seat.size());
    for (std::size_t seat = 0; seat < a.by_seat.size(); ++seat)
      a.by_seat[seat] = call.shared_scratch + shared + seat * per_thread;
    call.scratch_by_seat = a.by_seat;
    kernel.run(call);
  }

  /// Makes all areas as large as the largest, since the next run may hand them out differently.
  void level() {
    std::size_t largest = 0;
    for (const area& a : areas_) largest = std::max(largest, a.block.bytes.size());
    for (area& a : areas_) {
      if (a.block.bytes.size() < largest) a.block = os::allocate_huge_pages(largest);
    }
  }

 private:
  struct area {
    std::atomic<bool> is_taken = false;
    writable_bytes block;
    std::vector<std::byte*> by_seat;
  };

  struct loan {
    area& taken;
    ~loan() { taken.is_taken.store(false, std::memory_order_release); }
  };

  static std::size_t rounded(std::size_t size) {
    require(size < largest_block, "not enough memory for ", size, " bytes");
    return (size + code::alignment - 1) / code::alignment * code::alignment;
  }

  /// One is always free, though others may take and return areas while this looks.
  area& take() {
    for (std::size_t i = 0;; i = (i + 1) % areas_.size()) {
      if (!areas_[i].is_taken.exchange(true, std::memory_order_acquire)) return areas_[i];
    }
  }

  std::vector<area> areas_;
  std::vector<std::byte*> no_scratch_;
};

}  // namespace graft::detail
