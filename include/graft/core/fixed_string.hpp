#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace graft {

/// A string literal as a template argument.
template <std::size_t N>
struct fixed_string {
  char characters[N]{};  // NOLINT(*-avoid-c-arrays): compilers print an array as text in their messages

  constexpr fixed_string(const char (&literal)[N]) {  // NOLINT(*-avoid-c-arrays)
    for (std::size_t i = 0; i < N; ++i) characters[i] = literal[i];
  }

  [[nodiscard]] constexpr std::string_view view() const { return {characters, N - 1}; }
};

/// FNV-1a, which turns names into integers at compile time. Pass one hash as `seed` to chain another.
constexpr std::uint64_t hash_name(std::string_view name, std::uint64_t seed = 0xcbf29ce484222325U) {
  for (const char c : name) seed = (seed ^ static_cast<unsigned char>(c)) * 0x100000001b3U;
  return seed;
}

}  // namespace graft
