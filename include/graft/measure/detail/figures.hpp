#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <string>

namespace graft::detail {

inline std::string with_decimals(double number, int decimals) {
  std::array<char, 400> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number,
                                       std::chars_format::fixed, decimals)
                             .ptr};
}

inline std::string decibels(double figure) { return with_decimals(figure, 1) + " dB"; }

/// Rounded down, so that 100% means all.
inline std::string percentage(double part) { return with_decimals(std::floor(part * 1e4) / 100, 2) + '%'; }

}  // namespace graft::detail
