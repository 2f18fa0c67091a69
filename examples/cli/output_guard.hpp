#pragma once

#include <graft/core/text.hpp>

#include <filesystem>
#include <initializer_list>
#include <string>
#include <system_error>

#include "command_line.hpp"

namespace graft::cli {

/// For an output that is another kind of file than the inputs, and so can only destroy one that it names.
inline void require_not_an_input(const std::string& output, std::initializer_list<std::string> inputs) {
  for (const std::string& input : inputs) {
    if (std::error_code absent; std::filesystem::equivalent(output, input, absent))
      throw usage_error{text("writing ", output, " would destroy the input ", input)};
  }
}

}  // namespace graft::cli
