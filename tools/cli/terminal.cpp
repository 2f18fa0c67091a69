#include "terminal.hpp"

#include <graft/core/error.hpp>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "../jobs/job.hpp"

namespace graft::cli {

void print(std::string_view lines) {
  if (std::fputs(jobs::printable_lines(lines).c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    fail("cannot write to standard output: ", std::generic_category().message(errno));
}

void tell(std::string_view label, std::string_view message) {
  static_cast<void>(std::fputs(text("graft: ", label, ": ", printable(message), '\n').c_str(), stderr));
}

}  // namespace graft::cli
