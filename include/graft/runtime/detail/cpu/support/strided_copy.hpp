#pragma once

#include <graft/ops/detail/copying.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/simd/detail/tables/transposition.hpp>
#include <graft/simd/isa.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/transposition.hpp>
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

namespace graft::cpu::detail {

/// Writes `count` copies of `size` bytes.
[[gnu::noinline]] inline void repeat_bytes(std::byte* to, const std::byte* from, std::size_t size,
                                           std::size_t count) {
  constexpr std::size_t cached = 4096;
  const std::size_t total = size * count;
  if (total == 0) return;
  std::memcpy(to, from, size);
  for (std::size_t done = size, pattern = size; done < total;) {
    std::memcpy(to + done, to, std::min(pattern, total - done));
    done += pattern;
    if (pattern < cached) pattern = done;
  }
}

/// Copies one strided view to another. Whatever is contiguous in both moves as one unit, and two of the other
/// axes make a plane, which is transposed in tiles where that is what it takes.
class strided_copy {
 public:
  /// The elements go to `to_first` and on, by `to_strides`.
  [[gnu::noinline]] strided_copy(std::size_t element_size, const ops::detail::strided_view& from,
                                 const ints& to_strides, std::int64_t to_first = 0)
      : unit_{element_size},
        from_first_{from.first * to_int(element_size)},
        to_first_{to_first * to_int(element_size)} {
    for (std::size_t i = from.shape.size(); i-- > 0;) {
      add_outer({to_size(from.shape[i]), from.strides[i] * to_int(element_size),
                 to_strides[i] * to_int(element_size)});
    }
    if (outer_.size() < 2) outer_.resize(2);
    const auto across = std::find_if(outer_.begin() + 1, outer_.end(),
                                     [&](const axis& a) { return a.from == to_int(unit_); });
    transposes_ = across != outer_.end() && (unit_ == 1 || unit_ == 4) && outer_[0].to == to_int(unit_) &&
                  outer_[0].from > 0;
    if (transposes_) std::iter_swap(across, outer_.begin() + 1);
    constexpr std::size_t few =
        4;  // A loop over so few units, as in an interleaving, should not be the innermost.
    if (!transposes_ && unit_ <= 8 && outer_[0].extent <= few && outer_[1].extent > few)
      std::swap(outer_[0], outer_[1]);
    columns_ = outer_[0];
    rows_ = outer_[1];
    outer_.erase(outer_.begin(), outer_.begin() + 2);
    for (const axis& a : outer_) planes_ *= a.extent;
  }

  /// To a row-major array.
  strided_copy(std::size_t element_size, const ops::detail::strided_view& from)
      : strided_copy{element_size, from, row_major_strides(from.shape)} {}

  [[gnu::noinline]] void run(const std::byte* from, std::byte* to, thread_pool& pool) const {
    if (unit_ * columns_.extent * rows_.extent * planes_ == 0) return;
    const std::size_t band = transposes_ ? 64 / unit_ : 1;  // Whole cache lines of the source.
    const std::size_t bands = std::max<std::size_t>(rows_.extent / band, 1);
    for_each_range(pool, planes_ * bands, band * columns_.extent * unit_,
                   [&](std::size_t begin, std::size_t end) {
                     while (begin < end) {
                       const std::size_t first = begin % bands;
                       const std::size_t last = std::min(bands, first + end - begin);
                       std::int64_t source = from_first_ + to_int(first * band) * rows_.from;
                       std::int64_t target = to_first_ + to_int(first * band) * rows_.to;
                       std::size_t rest = begin / bands;
                       for (const axis& a : outer_) {
                         source += to_int(rest % a.extent) * a.from;
                         target += to_int(rest % a.extent) * a.to;
                         rest /= a.extent;
                       }
                       copy_plane(from + source, to + target,
                                  (last == bands ? rows_.extent : last * band) - first * band);
                       begin += last - first;
                     }
                   });
  }

 private:
  struct axis {
    std::size_t extent = 1;
    std::int64_t from = 0;  ///< Strides in bytes.
    std::int64_t to = 0;
  };

  void add_outer(axis next) {
    if (next.extent == 1) return;
    if (outer_.empty() && next.from == to_int(unit_) && next.to == to_int(unit_)) {
      unit_ *= next.extent;
    } else if (!outer_.empty() && next.from == outer_.back().from * to_int(outer_.back().extent) &&
               next.to == outer_.back().to * to_int(outer_.back().extent)) {
      outer_.back().extent *= next.extent;
    } else {
      outer_.push_back(next);
    }
  }

  void copy_plane(const std::byte* from, std::byte* to, std::size_t rows) const {
    if (transposes_) {
      const auto& kernels = simd::detail::active<simd::detail::transposition_kernels>();
      return (unit_ == 1 ? kernels.of_8_bits : kernels.of_32_bits)(
          {from, to_size(columns_.from), to, to_size(rows_.to), columns_.extent, rows});
    }
    constexpr std::size_t worth_doubling = 32;
    const bool repeats =
        columns_.from == 0 && columns_.to == to_int(unit_) && columns_.extent >= worth_doubling;
    for (std::int64_t row = 0; row < to_int(rows); ++row) {
      if (repeats) {
        repeat_bytes(to + row * rows_.to, from + row * rows_.from, unit_, columns_.extent);
      } else {
        copy_row(from + row * rows_.from, to + row * rows_.to);
      }
    }
  }

  void copy_row(const std::byte* from, std::byte* to) const {
    const auto copy = [=, along = columns_](auto size) {
      for (std::int64_t i = 0; i < to_int(along.extent); ++i)
        std::memcpy(to + i * along.to, from + i * along.from, size);
    };
    switch (unit_) {
      case 1: return copy(std::integral_constant<std::size_t, 1>{});
      case 2: return copy(std::integral_constant<std::size_t, 2>{});
      case 4: return copy(std::integral_constant<std::size_t, 4>{});
      case 8: return copy(std::integral_constant<std::size_t, 8>{});
      default: return copy(unit_);
    }
  }

  std::size_t unit_;
  std::int64_t from_first_;
  std::int64_t to_first_;
  axis columns_;
  axis rows_;
  std::vector<axis> outer_;  ///< Innermost first.
  std::size_t planes_ = 1;
  bool transposes_ = false;
};

}  // namespace graft::cpu::detail
