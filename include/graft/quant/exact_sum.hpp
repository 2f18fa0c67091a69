#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace graft::quant {

/// A sum of up to 2^64 finite floats with no rounding at all, and so the same in any order.
struct exact_sum {
  /// A two's complement count of the smallest float, 2^-149, with its lowest word first.
  std::array<std::uint64_t, 6> words = {};

  static exact_sum of(float x) {
    const auto bits = std::bit_cast<std::uint32_t>(x);
    const std::uint32_t exponent = (bits >> 23U) & 0xffU;
    const std::uint64_t digits = (bits & 0x7fffffU) | (exponent != 0 ? 0x800000U : 0U);
    const std::uint32_t shift = exponent != 0 ? exponent - 1 : 0;
    exact_sum sum;
    sum.words[shift / 64] = digits << (shift % 64);
    sum.words[shift / 64 + 1] = digits >> 1U >> (63 - shift % 64);
    return (bits >> 31U) != 0 ? -sum : sum;
  }

  exact_sum& operator+=(const exact_sum& other) {
    bool carry = false;
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::uint64_t addend = other.words[i] + (carry ? 1U : 0U);
      carry = (carry && addend == 0) || words[i] + addend < addend;
      words[i] += addend;
    }
    return *this;
  }

  exact_sum operator-() const {
    exact_sum flipped = *this;
    for (std::uint64_t& word : flipped.words) word = ~word;
    return flipped += exact_sum{{1}};
  }

  [[nodiscard]] bool is_negative() const { return (words.back() >> 63U) != 0; }
  [[nodiscard]] exact_sum magnitude() const { return is_negative() ? -*this : *this; }

  [[nodiscard]] double value() const {
    const exact_sum size = magnitude();
    double total = 0;
    for (std::size_t i = words.size(); i-- > 0;) total = total * 0x1p64 + static_cast<double>(size.words[i]);
    return std::ldexp(is_negative() ? -total : total, -149);
  }

  friend bool operator==(const exact_sum&, const exact_sum&) = default;
};

}  // namespace graft::quant
