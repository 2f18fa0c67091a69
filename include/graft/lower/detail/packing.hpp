#pragma once

#include <graft/lower/detail/lifetimes.hpp>
#include <graft/lower/detail/step_order.hpp>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::lower {

/// Where blocks lie in one stretch of memory.
struct packing {
  std::vector<std::size_t> offsets;
  std::size_t size = 0;
};

namespace detail {

/// Memory as a stack of address ranges, or strips. The blocks that share a strip have disjoint lifetimes and
/// are kept in order, so a new one need only fit between two neighbours.
class strip_stack {
 public:
  explicit strip_stack(const step_order& order) : order_{&order} {}

  [[nodiscard]] std::size_t size() const { return top_; }

  /// Puts the block in the tightest free run of strips, or else on top. Returns its offset.
  std::size_t add(const block& b) {
    const auto [from, to] = next_window();
    std::optional<run> best;
    run open{from, 0};
    for (auto next = from;; ++next) {
      if (next != to && admits(next->second, b)) {
        open.size += next->second.size;
        continue;
      }
      if (open.size >= b.size && (!best || open.size < best->size)) best = open;
      if (next == to) break;
      open = {std::next(next), 0};
    }
    if (!best) best = to == strips_.end() ? open : run{strips_.end(), 0};
    const std::size_t offset = best->start != strips_.end() ? best->start->first : top_;
    if (best->size < b.size) grow(b.size - best->size);
    occupy(offset, b);
    return offset;
  }

  /// Gives the block a whole strip, the smallest that is free. Blocks must come in order of falling size.
  std::size_t add_whole(const block& b) {
    const auto [from, to] = next_window();
    auto best = strips_.end();
    for (auto next = from; next != to; ++next) {
      if (admits(next->second, b) && (best == strips_.end() || next->second.size < best->second.size))
        best = next;
    }
    if (best == strips_.end()) best = grow(std::max(b.size, code::alignment));
    best->second.tenants.emplace(b.first, &b);
    return resume_ = best->first;
  }

 private:
  /// A search looks at no more strips than this, so that packing stays linear however many values are alive.
  static constexpr std::size_t widest_search = 128;

  struct strip {
    std::size_t size = 0;
    std::map<std::size_t, const block*> tenants = {};  ///< By their first step.
  };
  using place = std::map<std::size_t, strip>::iterator;

  struct run {
    place start;
    std::size_t size;
  };

  /// All strips if they are few, and else some from where the last block went, or the lowest after the top.
  std::pair<place, place> next_window() {
    if (strips_.size() <= widest_search) return {strips_.begin(), strips_.end()};
    auto from = strips_.upper_bound(resume_);
    if (from == strips_.end()) from = strips_.begin();
    auto to = from;
    for (std::size_t i = 0; i < widest_search && to != strips_.end(); ++i) ++to;
    return {from, to};
  }

  [[nodiscard]] bool admits(const strip& s, const block& b) const {
    const auto after = s.tenants.lower_bound(b.first);
    return (after == s.tenants.end() || order_->all_precede(b.last, after->first)) &&
           (after == s.tenants.begin() || order_->all_precede(std::prev(after)->second->last, b.first));
  }

  place grow(std::size_t size) {
    return strips_.emplace(std::exchange(top_, top_ + size), strip{size}).first;
  }

  void occupy(std::size_t offset, const block& b) {
    const std::size_t end = offset + b.size;
    for (auto next = strips_.find(offset); next != strips_.end() && next->first < end; ++next) {
      strip& s = next->second;
      if (const std::size_t used = end - next->first; used < s.size && splits_++ < widest_search) {
        strips_.emplace(end, strip{s.size - used, s.tenants});
        s.size = used;
      }
      s.tenants.emplace(b.first, &b);
      resume_ = next->first;
    }
  }

  const step_order* order_;
  std::map<std::size_t, strip> strips_;  ///< By offset.
  std::size_t top_ = 0;
  std::size_t resume_ = 0;
  std::size_t splits_ = 0;
};

/// Blocks of higher priority are placed first.
using block_priority = double (*)(const block&);

inline double by_size(const block& b) { return static_cast<double>(b.size); }
inline double by_length(const block& b) { return static_cast<double>(b.last.back() - b.first + 1); }
inline double by_area(const block& b) { return by_size(b) * by_length(b); }
inline double by_start(const block& b) { return -static_cast<double>(b.first); }
inline double by_end(const block& b) { return static_cast<double>(b.last.back()); }

inline packing pack_by(std::span<const block> blocks, const step_order& order, block_priority priority,
                       std::size_t (strip_stack::*add)(const block&)) {
  std::vector<std::size_t> turns(blocks.size());
  std::iota(turns.begin(), turns.end(), 0);
  std::stable_sort(turns.begin(), turns.end(),
                   [&](std::size_t a, std::size_t b) { return priority(blocks[a]) > priority(blocks[b]); });
  strip_stack strips{order};
  std::vector<std::size_t> offsets(blocks.size());
  for (const std::size_t i : turns) offsets[i] = (strips.*add)(blocks[i]);
  return {std::move(offsets), strips.size()};
}

}  // namespace detail

/// Blocks overlap only if the one is dead before the other is written. No greedy order is best on all graphs,
/// so it tries several, until one is as good as can be.
inline packing pack(std::span<const block> blocks, const step_order& order) {
  using namespace detail;
  const std::size_t least = live_peak(blocks);
  packing best = pack_by(blocks, order, by_size, &strip_stack::add);
  for (const block_priority priority : {by_area, by_length, by_start, by_end}) {
    if (best.size == least) break;
    packing other = pack_by(blocks, order, priority, &strip_stack::add);
    if (other.size < best.size) best = std::move(other);
  }
  return best;
}

/// Like `pack`, but two blocks either have the same offset or do not overlap, so that each slot can grow.
inline packing pack_in_slots(std::span<const block> blocks, const step_order& order) {
  return detail::pack_by(blocks, order, detail::by_size, &detail::strip_stack::add_whole);
}

}  // namespace graft::lower
