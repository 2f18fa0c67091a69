#include "figures.hpp"

#include <graft/core/numeric.hpp>
#include <graft/core/text.hpp>

#include <array>
#include <charconv>
#include <cmath>
#include <limits>

namespace graft::cli::page {
namespace {

std::string formatted(double number, std::chars_format format, int precision) {
  std::array<char, 400> digits{};
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), number, format, precision).ptr};
}

}  // namespace

std::string with_places(double number, int places) {
  return formatted(number, std::chars_format::fixed, places);
}

std::string roughly(double number) {
  const bool is_long_whole = std::abs(number) >= 999 && std::abs(number) < 1e6;
  return is_long_whole ? with_places(number, 0) : formatted(number, std::chars_format::general, 3);
}

std::string as_decibels(double sqnr) {
  if (is_finite(sqnr)) return with_places(sqnr, 1) + " dB";
  return is_nan(sqnr) ? "NaN" : sqnr > 0 ? "exact" : "−∞ dB";
}

std::string as_share(double part, double whole) {
  const double percent = 100 * part / whole;
  return percent > 0 && percent < 0.001 ? "under 0.001%"
                                        : formatted(percent, std::chars_format::general, 3) + '%';
}

std::string counted(std::size_t count, std::string_view noun) {
  std::string digits = text(count);
  for (std::size_t place = digits.size(); place > 3; place -= 3) digits.insert(place - 3, 1, ',');
  return text(digits, ' ', noun, count == 1 ? "" : "s");
}

double as_rank(double sqnr) { return is_nan(sqnr) ? -std::numeric_limits<double>::infinity() : sqnr; }

}  // namespace graft::cli::page
