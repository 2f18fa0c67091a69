#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

// A small code is a token of its own. A large one is a token for its sign and leading bits, and then its
// other bits as they are: neighbouring large codes are about equally likely, so little is lost.
namespace graft::entropy {

/// No code may be larger in magnitude.
inline constexpr std::int32_t largest_code = (std::int32_t{1} << 24U) - 1;

namespace detail {

inline constexpr std::uint32_t direct_bits = 7;
inline constexpr std::uint32_t direct_magnitudes = 1U << direct_bits;
inline constexpr std::uint32_t leading_bits = 3;  ///< Those after the first, which is always 1.

constexpr std::uint32_t magnitude_of(std::int32_t code) {
  return static_cast<std::uint32_t>(code < 0 ? -code : code);
}

/// Tokens go by magnitude, the negative one first: 0, -1, 1, -2 and so on.
constexpr std::uint32_t token_of(std::int32_t code) {
  std::uint32_t rank = magnitude_of(code);
  if (rank >= direct_magnitudes) [[unlikely]] {
    const auto top = static_cast<std::uint32_t>(std::bit_width(rank)) - 1;
    const std::uint32_t leading = (rank >> (top - leading_bits)) - (1U << leading_bits);
    rank = direct_magnitudes + ((top - direct_bits) << leading_bits) + leading;
  }
  return 2 * rank - (code < 0 ? 1 : 0);
}

inline constexpr std::size_t token_count = token_of(largest_code) + 1;

constexpr std::uint32_t plain_bits_of(std::uint32_t token) {
  const std::uint32_t rank = (token + 1) / 2;
  if (rank < direct_magnitudes) return 0;
  return ((rank - direct_magnitudes) >> leading_bits) + direct_bits - leading_bits;
}

constexpr std::int32_t code_of(std::uint32_t token, std::uint32_t plain = 0) {
  std::uint32_t magnitude = (token + 1) / 2;
  if (magnitude >= direct_magnitudes)
    magnitude = ((magnitude % (1U << leading_bits) + (1U << leading_bits)) << plain_bits_of(token)) | plain;
  return static_cast<std::int32_t>(magnitude) * (token % 2 == 1 ? -1 : 1);
}

}  // namespace detail
}  // namespace graft::entropy
