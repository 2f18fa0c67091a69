#pragma once

#include <graft/core/numeric.hpp>
#include <graft/core/text.hpp>

#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <limits>
#include <string>
#include <string_view>

// Numbers as a page spells them.
namespace graft::page::detail {

inline std::string formatted(double number, std::chars_format format, int precision) {
  std::array<char, 400> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), number, format, precision).ptr};
}

inline std::string with_places(double number, int places) {
  return formatted(number, std::chars_format::fixed, places);
}

/// To three digits, as in "0.0123", "45.6" or "-3.4e+38".
inline std::string roughly(double number) {
  const bool is_long_whole = std::abs(number) >= 999 && std::abs(number) < 1e6;
  return is_long_whole ? with_places(number, 0) : formatted(number, std::chars_format::general, 3);
}

/// "41.2 dB", "exact", "−∞ dB" or "NaN".
inline std::string as_decibels(double sqnr) {
  if (is_finite(sqnr)) return with_places(sqnr, 1) + " dB";
  return is_nan(sqnr) ? "NaN" : sqnr > 0 ? "exact" : "−∞ dB";
}

/// A part that is not 0 is never shown as 0%.
inline std::string as_share(double part, double whole) {
  const double percent = 100 * part / whole;
  return percent > 0 && percent < 0.001 ? "under 0.001%"
                                        : formatted(percent, std::chars_format::general, 3) + '%';
}

/// "1 run" or "12,345 runs".
inline std::string counted(std::size_t count, std::string_view noun) {
  std::string digits = text(count);
  for (std::size_t place = digits.size(); place > 3; place -= 3) digits.insert(place - 3, 1, ',');
  return text(digits, ' ', noun, count == 1 ? "" : "s");
}

/// An SQNR for sorting: NaN is worse than any number.
inline double as_rank(double sqnr) { return is_nan(sqnr) ? -std::numeric_limits<double>::infinity() : sqnr; }

}  // namespace graft::page::detail
