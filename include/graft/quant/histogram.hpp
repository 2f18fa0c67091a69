#pragma once

#include <graft/core/numeric.hpp>
#include <graft/quant/format.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace graft::quant {

/// Counts finite floats in fixed memory. A bin is a float's sign, exponent and first 9 bits of fraction, so
/// its edges never move, and the counts depend on neither the order nor the grouping of the values.
/// Magnitudes more than 24 octaves under the largest count as zero.
class histogram {
 public:
  static constexpr std::int32_t octaves = 24;
  static constexpr std::int32_t bins_per_octave = 512;
  /// Two signs for each magnitude.
  static constexpr std::size_t slots = std::size_t{2} * octaves * bins_per_octave;

  /// How many values lie between two bounds.
  struct bin {
    double low;
    double high;
    std::uint64_t count;

    [[nodiscard]] double middle() const { return (low + high) / 2; }
  };

  histogram() = default;
  /// From the parts that `extremes`, `zeros` and `counts` gave.
  histogram(range extremes, std::uint64_t zeros, std::span<const std::uint64_t, slots> counts)
      : extremes_{extremes} {
    counts_[0] = zeros;
    std::copy(counts.begin(), counts.end(), counts_.begin() + zero_counters);
  }

  /// No value may lie outside `extremes`.
  void add(std::span<const float> values, range extremes) {
    widen(extremes);
    const std::int32_t offset = zero_counters - 2 * bins_per_octave * first_octave();
    std::uint64_t* const counts = counts_.data();
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto bits = std::bit_cast<std::uint32_t>(values[i]);
      const auto slot = static_cast<std::int32_t>(((bits >> 13U) & 0x3fffeU) | (bits >> 31U));
      // Zeros come in runs, and would wait for each other on a single counter.
      ++counts[std::max(slot + offset, static_cast<std::int32_t>(i % zero_counters))];
    }
    gather_zeros(zero_counters);
  }

  void add(std::span<const float> values) {
    if (values.empty()) return;
    const auto [least, greatest] = std::minmax_element(values.begin(), values.end());
    add(values, {*least, *greatest});
  }

  void merge(histogram other) {
    widen(other.extremes_);
    other.widen(extremes_);
    for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
  }

  /// The least and the greatest of the values and 0.
  [[nodiscard]] range extremes() const { return extremes_; }
  [[nodiscard]] std::uint64_t zeros() const { return counts_[0]; }
  [[nodiscard]] std::span<const std::uint64_t> counts() const {
    return std::span{counts_}.subspan(zero_counters);
  }
  [[nodiscard]] std::uint64_t total() const {
    return std::accumulate(counts_.begin(), counts_.end(), std::uint64_t{0});
  }

  /// Those that are not empty, from the lowest up, without the zeros.
  [[nodiscard]] std::vector<bin> bins() const {
    std::vector<bin> found;
    for (std::size_t i = slots / 2; i-- > 0;) {
      if (const std::uint64_t count = counts()[2 * i + 1]; count > 0)
        found.push_back({std::max<double>(-edge(i + 1), extremes_.low), -edge(i), count});
    }
    for (std::size_t i = 0; i < slots / 2; ++i) {
      if (const std::uint64_t count = counts()[2 * i]; count > 0)
        found.push_back({edge(i), std::min<double>(edge(i + 1), extremes_.high), count});
    }
    return found;
  }

  friend bool operator==(const histogram& a, const histogram& b) {
    return a.extremes_.low == b.extremes_.low && a.extremes_.high == b.extremes_.high &&
           a.counts_ == b.counts_;
  }

 private:
  /// Counters of zeros, in front of the bins.
  static constexpr std::int32_t zero_counters = 8;

  /// As a biased exponent. That of zero and the denormals is never within the window.
  [[nodiscard]] std::int32_t first_octave() const {
    const float peak = std::max(-extremes_.low, extremes_.high);
    const auto top = static_cast<std::int32_t>((std::bit_cast<std::uint32_t>(peak) >> 23U) & 0xffU);
    return std::max(top + 1 - octaves, 1);
  }

  [[nodiscard]] double edge(std::size_t index) const {
    const std::size_t key = index + to_size(first_octave() * bins_per_octave);
    return std::bit_cast<float>(static_cast<std::uint32_t>(key << 14U));
  }

  void gather_zeros(std::ptrdiff_t end) {
    counts_[0] = std::accumulate(counts_.begin(), counts_.begin() + end, std::uint64_t{0});
    std::fill(counts_.begin() + 1, counts_.begin() + end, 0);
  }

  void widen(range more) {
    const std::int32_t before = first_octave();
    extremes_ = {std::min(extremes_.low, more.low), std::max(extremes_.high, more.high)};
    const std::ptrdiff_t dropped =
        std::ptrdiff_t{2} * bins_per_octave * std::min(first_octave() - before, octaves);
    if (dropped == 0) return;
    gather_zeros(zero_counters + dropped);
    std::rotate(counts_.begin() + zero_counters, counts_.begin() + zero_counters + dropped, counts_.end());
  }

  range extremes_;
  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(zero_counters + slots);
};

}  // namespace graft::quant
