#include "terminal.hpp"

#include <graft/core/error.hpp>

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace graft::cli {

void print(std::string_view lines) {
  std::string safe;
  for (std::size_t end = 0; (end = lines.find('\n')) != std::string_view::npos; lines.remove_prefix(end + 1))
    safe += printable(lines.substr(0, end)) + '\n';
  safe += printable(lines);
  if (std::fputs(safe.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    fail("cannot write to standard output: ", std::generic_category().message(errno));
}

void tell(std::string_view label, std::string_view message) {
  static_cast<void>(std::fputs(text("graft: ", label, ": ", printable(message), '\n').c_str(), stderr));
}

}  // namespace graft::cli
