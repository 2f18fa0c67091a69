#pragma once

#include <graft/core/fixed_string.hpp>

#include <array>
#include <cstddef>
#include <string_view>

namespace graft::pattern::detail {

/// A name at fault, as a template argument.
struct culprit {
  std::array<char, 64> name{};
  std::size_t length = 0;
  bool found = false;

  constexpr culprit() = default;
  constexpr culprit(std::string_view text) : found{true} {
    for (; length < text.size() && length < name.size(); ++length) name[length] = text[length];
  }
};

/// The name alone. Compilers print the arguments of the template in which an assertion fails, so a function
/// that takes this and does nothing but assert puts the name right beside the message.
template <culprit Culprit>
inline constexpr auto spelled = [] {
  char name[Culprit.length + 1]{};  // NOLINT(*-avoid-c-arrays): what a fixed_string is made of
  for (std::size_t i = 0; i < Culprit.length; ++i) name[i] = Culprit.name[i];
  return fixed_string{name};
}();

}  // namespace graft::pattern::detail
