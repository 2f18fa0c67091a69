#pragma once

#include <cstddef>
#include <cstdint>

// Trellis-coded quantization. A code picks a value from one of two grids: the even numbers, or 0 and the odd
// ones. Which of them follows from the parities of the codes before it, so a code costs the bits of one grid,
// while an encoder that plans ahead gets nearly the error of both together.
namespace graft::entropy {

/// Each row is cut into runs of this many codes, and each run starts from a new `trellis_state`.
inline constexpr std::size_t trellis_run = 256;

/// The whole number that a code stands for on a grid.
constexpr std::int32_t point_of(std::int32_t code, std::uint32_t grid) {
  const auto inwards = static_cast<std::int32_t>(grid);
  return code == 0 ? 0 : 2 * code + (code < 0 ? inwards : -inwards);
}

/// The last five turns of Ungerboeck's code of 32 states. Codes of 0 keep a new one on the even grid.
class trellis_state {
 public:
  static constexpr std::uint32_t count = 32;

  /// The latest turn is in the lowest bit.
  constexpr explicit trellis_state(std::uint32_t turns = 0)
      : last_{turns & 1U}, second_{turns >> 1U & 1U}, earlier_{turns >> 2U} {}

  [[nodiscard]] constexpr std::uint32_t grid() const { return earlier_ & 1U; }

  /// The turn that a code of this parity takes. It also gives the parity that a turn needs.
  [[nodiscard]] constexpr std::uint32_t turn_for(std::uint32_t parity) const {
    return (parity ^ second_ ^ earlier_ >> 2U) & 1U;
  }

  /// Only the lowest bit of `parity` counts.
  constexpr void advance(std::uint32_t parity) {
    const std::uint32_t turn = turn_for(parity);
    earlier_ = earlier_ << 1U | second_;
    second_ = last_;
    last_ = turn;
  }

 private:
  // Apart, so that a processor sees that the next two grids need not wait for this code.
  std::uint32_t last_;
  std::uint32_t second_;
  std::uint32_t earlier_;
};

}  // namespace graft::entropy
