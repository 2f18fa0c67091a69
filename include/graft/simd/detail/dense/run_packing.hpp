#pragma once

#include <graft/simd/detail/dense/packed_matrix.hpp>
#include <graft/simd/detail/dense/run_strip.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::simd::detail {

/// Makes a `run_strip`. It is bin packing, first fit, among the latest few runs that have room. A word that
/// breaks the bound by itself is cut in two that meet the same bytes.
class run_packer {
 public:
  explicit run_packer(std::size_t vector_size) : parts_{vector_size / sizeof(part)} {}

  void add(std::size_t number, const std::byte* weights) {
    word whole{.number = static_cast<std::uint16_t>(number)};
    std::memcpy(whole.weights.data(), weights, parts_ * sizeof(part));
    word excess{.number = whole.number};
    const loads needed = loads_of(whole);
    if (fit(needed, all_room())) return place(whole, needed);
    for (std::size_t i = 0; i < parts_; ++i) {
      const auto is_over = std::bit_cast<part>(std::bit_cast<part>(needed[i] > bound) != 0);
      excess.weights[i] = whole.weights[i] & is_over & 0xff00;
      whole.weights[i] ^= excess.weights[i];
    }
    place(whole, loads_of(whole));
    place(excess, loads_of(excess));
  }

  /// Appends the strip, and returns the vector instructions that it takes for a row.
  std::size_t write_to(std::vector<std::byte>& to) {
    for (const run& rest : open_) close(rest);
    open_.clear();
    const std::size_t vector_size = parts_ * sizeof(part);
    run_strip header{};
    header.header_size = static_cast<std::uint32_t>(
        piece_count(sizeof header + words_.size() * sizeof(word::number), vector_size) * vector_size);
    const std::size_t start = to.size();
    to.resize(start + header.header_size + words_.size() * vector_size);
    std::byte* numbers = &to[start + sizeof header];
    std::byte* weights = to.data() + start + header.header_size;
    std::size_t instructions = 2 * words_.size();
    for (std::size_t length = run_strip::longest_run; length > 0; --length) {
      instructions += header.runs[length - 1] =
          static_cast<std::uint32_t>(closed_[length - 1].size() / length);
      for (const std::uint32_t index : closed_[length - 1]) {
        std::memcpy(std::exchange(numbers, numbers + sizeof(word::number)), &words_[index].number,
                    sizeof(word::number));
        std::memcpy(std::exchange(weights, weights + vector_size), words_[index].weights.data(), vector_size);
      }
      closed_[length - 1].clear();
    }
    std::memcpy(&to[start], &header, sizeof header);
    words_.clear();
    return instructions;
  }

 private:
  using part [[gnu::vector_size(16)]] = std::uint16_t;  ///< A pair of weights in each element.
  using signed_part [[gnu::vector_size(16)]] = std::int16_t;
  using bytes [[gnu::vector_size(16)]] = std::uint8_t;
  /// For each pair, the sum of its positive weights and that of its negative ones.
  using loads = std::array<bytes, 4>;
  static constexpr std::uint8_t bound = 128;
  static constexpr std::size_t most_open = 16;

  struct word {
    std::array<part, 4> weights = {};
    std::uint16_t number = 0;
  };

  struct run {
    loads room;
    std::array<std::uint32_t, run_strip::longest_run> members = {};
    std::size_t length = 0;
  };

  static loads all_room() { return {bytes{} + bound, bytes{} + bound, bytes{} + bound, bytes{} + bound}; }

  [[nodiscard]] loads loads_of(const word& w) const {
    loads found{};
    for (std::size_t i = 0; i < parts_; ++i) {
      const signed_part a = std::bit_cast<signed_part>(w.weights[i] << 8) >> 8;
      const signed_part b = std::bit_cast<signed_part>(w.weights[i]) >> 8;
      const signed_part positive = (a > 0 ? a : 0) + (b > 0 ? b : 0);
      const signed_part negative = positive - a - b;
      found[i] = std::bit_cast<bytes>(std::bit_cast<part>(positive) |
                                      std::bit_cast<part>(negative > 255 ? 255 : negative) << 8);
    }
    return found;
  }

  [[nodiscard]] bool fit(const loads& needed, const loads& room) const {
    bytes over{};
    for (std::size_t i = 0; i < parts_; ++i) over |= std::bit_cast<bytes>(needed[i] > room[i]);
    const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(over);
    return (halves[0] | halves[1]) == 0;
  }

  void place(const word& next, const loads& needed) {
    auto home = std::ranges::find_if(open_, [&](const run& r) { return fit(needed, r.room); });
    if (home == open_.end()) {
      if (open_.size() == most_open) {
        const auto fullest = std::ranges::max_element(open_, {}, &run::length);
        close(*fullest);
        open_.erase(fullest);
      }
      home = open_.insert(open_.end(), {all_room()});
    }
    for (std::size_t i = 0; i < parts_; ++i) home->room[i] -= needed[i];
    home->members[home->length++] = static_cast<std::uint32_t>(words_.size());
    words_.push_back(next);
    if (home->length < run_strip::longest_run) return;
    close(*home);
    open_.erase(home);
  }

  void close(const run& full) {
    std::vector<std::uint32_t>& alike = closed_[full.length - 1];
    for (const std::uint32_t index : std::span{full.members}.first(full.length)) alike.push_back(index);
  }

  std::size_t parts_;
  std::vector<word> words_;
  std::vector<run> open_;
  std::array<std::vector<std::uint32_t>, run_strip::longest_run> closed_;  ///< Their words, by length.
};

/// Panels of bytes again, as `run_strip`s. Nothing if so many words break the bound that 16-bit pairs, at
/// four instructions a word, would be faster.
inline std::optional<packed_matrix> in_runs(const packed_matrix& plain, thread_pool& pool) {
  if (plain.depth() > run_strip::deepest) return std::nullopt;
  const std::size_t vector_size = plain.words().lanes * word_size;
  std::vector<std::vector<std::byte>> panels(plain.panel_count());
  std::atomic<std::size_t> instructions = 0;
  pool.for_each(panels.size(), [&](std::size_t index) {
    const packed_matrix::panel panel = plain[index];
    run_packer packer{vector_size};
    for (std::size_t strip = 0; strip < panel.row_size; strip += vector_size) {
      for (std::size_t k = 0; k < plain.depth(); ++k) packer.add(k, panel.data + k * panel.row_size + strip);
      instructions += packer.write_to(panels[index]);
    }
  });
  if (instructions > 4 * plain.size() / vector_size) return std::nullopt;
  return packed_matrix{plain, panels};
}

}  // namespace graft::simd::detail
