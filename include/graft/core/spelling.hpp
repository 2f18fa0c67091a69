#pragma once

#include <graft/core/text.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace graft {
namespace detail {

/// How many letters to add, drop, change, or swap with a neighbour. Case, and `-` for `_`, are free.
inline std::size_t slips_between(std::string_view a, std::string_view b) {
  const auto plain = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c == '-' ? '_' : c; };
  const auto same = [&](std::size_t i, std::size_t j) { return plain(a[i - 1]) == plain(b[j - 1]); };
  std::vector<std::size_t> table((a.size() + 1) * (b.size() + 1));
  const auto at = [&](std::size_t i, std::size_t j) -> std::size_t& { return table[i * (b.size() + 1) + j]; };
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      at(i, j) =
          i == 0 || j == 0
              ? i + j
              : std::min({at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + (same(i, j) ? 0U : 1U)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        at(i, j) = std::min(at(i, j), at(i - 2, j - 2) + 1);
    }
  }
  return at(a.size(), b.size());
}

}  // namespace detail

/// To follow a name that is unknown: " (did you mean 'x'?)" if a known one is a few slips away, or else "".
template <class Range, class Name = std::identity>
std::string did_you_mean(std::string_view given, const Range& known, Name name_of = {}) {
  constexpr std::size_t longest = 256;
  constexpr std::size_t most_slips = 3;
  std::size_t to_beat = std::min(given.size() / 3, most_slips) + 1;
  std::string advice;
  for (const auto& each : known) {
    const auto& spelled = std::invoke(name_of, each);
    const std::string_view name = spelled;
    if (name == given || name.size() >= given.size() + to_beat || given.size() > longest) continue;
    if (const std::size_t slips = detail::slips_between(given, name); slips < to_beat) {
      to_beat = slips;
      advice = text(" (did you mean '", name, "'?)");
    }
  }
  return advice;
}

}  // namespace graft
