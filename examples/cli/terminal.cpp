#include "terminal.hpp"

#include <graft/core/error.hpp>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

namespace graft::cli {
namespace {

/// The length of the character at the start, or 0 if it is a control or no UTF-8.
std::size_t printable_length(std::string_view rest) {
  const auto byte = [&](std::size_t i) { return i < rest.size() ? static_cast<unsigned char>(rest[i]) : 0U; };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  const bool c1_control = byte(0) == 0xc2 && byte(1) < 0xa0;
  const bool overlong = (byte(0) == 0xe0 && byte(1) < 0xa0) || (byte(0) == 0xf0 && byte(1) < 0x90);
  if (byte(0) < 0xc2 || byte(0) > 0xf4 || c1_control || overlong) return 0;
  const std::size_t length = byte(0) < 0xe0 ? 2 : byte(0) < 0xf0 ? 3 : 4;
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0U) != 0x80) return 0;
  }
  return length;
}

std::string escaped(std::string_view raw, bool keep_line_breaks) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string safe;
  while (!raw.empty()) {
    const std::size_t length = keep_line_breaks && raw[0] == '\n' ? 1 : printable_length(raw);
    const auto byte = static_cast<unsigned char>(raw[0]);
    if (length > 0) {
      safe += raw.substr(0, length);
    } else {
      safe += text("\\x", hex[byte / 16U], hex[byte % 16U]);
    }
    raw.remove_prefix(length > 0 ? length : 1);
  }
  return safe;
}

}  // namespace

std::string printable(std::string_view raw) { return escaped(raw, false); }

void print(std::string_view lines) {
  if (std::fputs(escaped(lines, true).c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    fail("cannot write to standard output: ", std::generic_category().message(errno));
}

void tell(std::string_view label, std::string_view message) {
  static_cast<void>(std::fputs(text("graft: ", label, ": ", printable(message), '\n').c_str(), stderr));
}

}  // namespace graft::cli
