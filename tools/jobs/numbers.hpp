#pragma once

#include <charconv>
#include <optional>
#include <string_view>
#include <system_error>
#include <vector>

namespace graft::jobs {

/// Nothing unless all of `spelled` is one number.
template <class Number>
std::optional<Number> parse_number(std::string_view spelled) {
  Number number{};
  const auto [end, failure] = std::from_chars(spelled.data(), spelled.data() + spelled.size(), number);
  if (failure != std::errc{} || end != spelled.data() + spelled.size()) return std::nullopt;
  return number;
}

/// Nothing unless all of `spelled` is numbers, with one of `separators` between each two. White space and the
/// brackets of a list that was pasted from Python are passed over.
template <class Number>
std::optional<std::vector<Number>> parse_list(std::string_view spelled, std::string_view separators) {
  const auto trimmed = [](std::string_view part, std::string_view before, std::string_view after) {
    while (!part.empty() && before.find(part.front()) != std::string_view::npos) part.remove_prefix(1);
    return part.substr(0, part.find_last_not_of(after) + 1);
  };
  std::vector<Number> numbers;
  for (std::string_view rest = trimmed(spelled, " \t\r\n([", " \t\r\n)]");;) {
    const std::size_t end = rest.find_first_of(separators);
    const std::optional<Number> number = parse_number<Number>(trimmed(rest.substr(0, end), " ", " "));
    if (!number) return std::nullopt;
    numbers.push_back(*number);
    if (end == std::string_view::npos) return numbers;
    rest.remove_prefix(end + 1);
  }
}

}  // namespace graft::jobs
