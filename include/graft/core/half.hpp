#pragma once

#include <graft/core/numeric.hpp>

#include <bit>
#include <cstdint>

namespace graft {
namespace detail {
/// `bits >> shift`, rounded to nearest with ties to even.
constexpr std::uint32_t shift_rounding(std::uint32_t bits, std::uint32_t shift) {
  return (bits + (1U << (shift - 1U)) - 1U + ((bits >> shift) & 1U)) >> shift;
}
}  // namespace detail

/// IEEE binary16, for storage only: arithmetic happens in float.
struct float16 {
  std::uint16_t bits;

  static constexpr float16 from(float x) {
    const std::uint32_t sign = (std::bit_cast<std::uint32_t>(x) >> 16U) & 0x8000U;
    const std::uint32_t magnitude = std::bit_cast<std::uint32_t>(x) & 0x7fffffffU;
    const std::uint32_t exponent = magnitude >> 23U;
    std::uint32_t rest = 0;
    if (is_nan(x)) {
      rest = 0x7e00U;
    } else if (exponent >= 143U) {
      rest = 0x7c00U;
    } else if (exponent >= 113U) {  // A carry out of the fraction lands in the exponent, up to infinity.
      rest = detail::shift_rounding(magnitude - (112U << 23U), 13U);
    } else if (exponent >= 102U) {
      rest = detail::shift_rounding((magnitude & 0x7fffffU) | 0x800000U, 126U - exponent);
    }
    return {static_cast<std::uint16_t>(sign | rest)};
  }

  [[nodiscard]] constexpr float widen() const {
    const std::uint32_t sign = (bits & 0x8000U) << 16U;
    const std::uint32_t rest = bits & 0x7fffU;
    if (rest >= 0x7c00U) return std::bit_cast<float>(sign | 0x7f800000U | (rest << 13U));
    if (rest >= 0x0400U) return std::bit_cast<float>(sign | ((rest << 13U) + (112U << 23U)));
    return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(rest) * 0x1p-24F));
  }
};

/// The upper half of a float, for storage only.
struct bfloat16 {
  std::uint16_t bits;

  static constexpr bfloat16 from(float x) {
    const auto all = std::bit_cast<std::uint32_t>(x);
    return {static_cast<std::uint16_t>(is_nan(x) ? (all >> 16U) | 0x40U : detail::shift_rounding(all, 16U))};
  }

  [[nodiscard]] constexpr float widen() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }
};

}  // namespace graft
