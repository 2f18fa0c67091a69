#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Numbers as a page spells them.
namespace graft::cli::page {

std::string with_places(double number, int places);

/// To three digits, as in "0.0123", "45.6" or "-3.4e+38".
std::string roughly(double number);

/// "41.2 dB", "exact", "−∞ dB" or "NaN".
std::string as_decibels(double sqnr);

/// A part that is not 0 is never shown as 0%.
std::string as_share(double part, double whole);

/// "1 run" or "12,345 runs".
std::string counted(std::size_t count, std::string_view noun);

/// An SQNR for sorting: NaN is worse than any number.
double as_rank(double sqnr);

}  // namespace graft::cli::page
