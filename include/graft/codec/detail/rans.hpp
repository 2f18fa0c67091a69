#pragma once

#include <graft/codec/detail/bytes.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// Range asymmetric numeral systems. Several states take turns on one sequence of 32-bit words, so that a
// processor can work on all of them at once. What is encoded last is decoded first.
namespace graft::entropy::detail {

inline constexpr std::size_t lane_count = 4;
/// Between symbols a state is at least this, and under 2^32 times this.
inline constexpr std::uint64_t least_state = std::uint64_t{1} << 31U;

/// A symbol's slots among the 2^precision.
struct interval {
  std::uint32_t start = 0;
  std::uint32_t size = 0;
};

class rans_encoder {
 public:
  rans_encoder() { states_.fill(least_state); }

  void put(std::size_t lane, interval symbol, std::uint32_t precision) {
    std::uint64_t state = states_[lane];
    if (state >> (63 - precision) >= symbol.size) {
      words_.push_back(static_cast<std::uint32_t>(state));
      state >>= 32U;
    }
    states_[lane] = ((state / symbol.size) << precision) + state % symbol.size + symbol.start;
  }

  /// The words in the order in which they are read, and then the states.
  std::vector<std::byte> finish() && {
    std::reverse(words_.begin(), words_.end());
    const std::span<const std::byte> words = std::as_bytes(std::span{words_});
    std::vector<std::byte> bytes(words.size() + sizeof states_);
    std::copy(words.begin(), words.end(), bytes.begin());
    std::memcpy(&bytes[words.size()], states_.data(), sizeof states_);
    return bytes;
  }

 private:
  std::array<std::uint64_t, lane_count> states_{};
  std::vector<std::uint32_t> words_;
};

/// The states lie after the words, so each lane can read two words too many. That is why one call of
/// `require_in_bounds` does for a whole turn of the lanes.
class rans_decoder {
 public:
  explicit rans_decoder(std::span<const std::byte> bytes) : next_{bytes.data()} {
    require_intact(bytes.size() >= sizeof states_, "a chunk is too short");
    end_ = bytes.last(sizeof states_).data();
    for (std::size_t lane = 0; lane < lane_count; ++lane)
      states_[lane] = load<std::uint64_t>(end_ + lane * sizeof(std::uint64_t));
  }

  [[nodiscard]] std::uint32_t slot(std::size_t lane, std::uint32_t precision) const {
    return static_cast<std::uint32_t>(states_[lane]) & ((1U << precision) - 1);
  }

  /// Removes the symbol that has the lane's slot. `others` is how many slots are not its own.
  void drop(std::size_t lane, std::uint32_t start, std::uint32_t others, std::uint32_t precision) {
    const std::uint64_t state = states_[lane] - start - others * (states_[lane] >> precision);
    // Without a branch, which no processor could predict.
    const std::uint64_t starved = state < least_state ? 1 : 0;
    const std::uint64_t refilled = (state << 32U) | load<std::uint32_t>(next_);
    states_[lane] = state ^ ((state ^ refilled) & -starved);
    next_ += starved * sizeof(std::uint32_t);
  }

  void require_in_bounds() const { require_intact(next_ <= end_, "a chunk runs out of words"); }

  /// A whole chunk leads back to where the encoder began.
  void require_finished() const {
    bool back = next_ == end_;
    for (const std::uint64_t state : states_) back = back && state == least_state;
    require_intact(back, "a chunk does not end where it should");
  }

 private:
  std::array<std::uint64_t, lane_count> states_{};
  const std::byte* next_;
  const std::byte* end_ = nullptr;
};

}  // namespace graft::entropy::detail
