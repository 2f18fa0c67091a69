#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace graft {
namespace detail {

/// Not a control, a line break, a change of writing direction, or a number that Unicode gives no character.
constexpr bool is_printable(std::uint32_t code) {
  const auto within = [code](std::uint32_t first, std::uint32_t last) {
    return code >= first && code <= last;
  };
  return code >= 0x20 && !within(0x7f, 0x9f) && !within(0x2028, 0x202e) && !within(0x2066, 0x2069) &&
         !within(0xd800, 0xdfff) && !within(0xfffe, 0xffff) && code <= 0x10ffff;
}

/// The length of the character at the start, or 0 if it is not printable or no UTF-8.
constexpr std::size_t printable_length(std::string_view rest) {
  constexpr std::array<std::uint32_t, 5> least_of_length{0, 0, 0x80, 0x800, 0x10000};
  const auto byte = [&](std::size_t i) { return i < rest.size() ? static_cast<unsigned char>(rest[i]) : 0U; };
  if (byte(0) < 0x80) return is_printable(byte(0)) ? 1 : 0;
  if (byte(0) < 0xc0 || byte(0) >= 0xf8) return 0;
  const std::size_t length = byte(0) < 0xe0 ? 2 : byte(0) < 0xf0 ? 3 : 4;
  std::uint32_t code = byte(0) & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0U) != 0x80) return 0;
    code = code << 6U | (byte(i) & 0x3fU);
  }
  return code >= least_of_length[length] && is_printable(code) ? length : 0;
}

}  // namespace detail

/// One line of UTF-8, with control characters and stray bytes spelled like `\x1b`. A name in a model may be
/// any bytes, and a terminal obeys what it is sent.
inline std::string printable(std::string_view raw) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string safe;
  while (!raw.empty()) {
    const std::size_t length = detail::printable_length(raw);
    const auto byte = static_cast<unsigned char>(raw[0]);
    if (length > 0) {
      safe += raw.substr(0, length);
    } else {
      safe += {'\\', 'x', hex[byte / 16U], hex[byte % 16U]};
    }
    raw.remove_prefix(length > 0 ? length : 1);
  }
  return safe;
}

}  // namespace graft
