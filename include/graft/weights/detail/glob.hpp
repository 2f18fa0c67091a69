#pragma once

#include <cstddef>
#include <string_view>

namespace graft::weights::detail {

/// `*` stands for any characters, `?` for one, and everything else for itself.
constexpr bool matches_glob(std::string_view glob, std::string_view name) {
  std::size_t g = 0;
  std::size_t after_star = 0;  // 0 until there has been one.
  std::size_t swallowed = 0;
  for (std::size_t n = 0; n < name.size();) {
    if (g < glob.size() && glob[g] == '*') {
      after_star = ++g;
      swallowed = n;
    } else if (g < glob.size() && (glob[g] == '?' || glob[g] == name[n])) {
      ++g;
      ++n;
    } else if (after_star != 0) {
      g = after_star;
      n = ++swallowed;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', g) == std::string_view::npos;
}

}  // namespace graft::weights::detail
