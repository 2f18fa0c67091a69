#pragma once

#include <graft/core/printable.hpp>
#include <graft/core/readable_size.hpp>

#include <string>
#include <string_view>

// Names come from model files, and a terminal obeys the control characters in what it is sent.
namespace graft::cli {

/// Writes to standard output, keeping line breaks and nothing else that is not printable.
void print(std::string_view lines);

/// Writes "graft: LABEL: MESSAGE" to standard error, as one line.
void tell(std::string_view label, std::string_view message);

}  // namespace graft::cli
