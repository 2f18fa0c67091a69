#pragma once

#include <graft/core/os/file_claim.hpp>

#include <string>
#include <string_view>
#include <vector>

// Finds what is wrong with an output's path before the work, which may take minutes. The library would refuse
// to replace an input too, but only when it comes to writing.
namespace graft::cli {

/// Fails unless the file can be written, and notes it for `check_planned_outputs`.
void plan_output(const std::string& path, os::file_kind kind = os::file_kind::other);

/// Also plans it. `extension` is the usual one of what is written. `inputs` are those of other kinds, which
/// it could only destroy.
void check_output(const std::string& path, std::string_view extension,
                  const std::vector<std::string>& inputs);

/// Keeps every output off this file until the command ends.
void protect_input(const std::string& path);

/// Call it after opening an input, which may bring files that the command line does not name.
void check_planned_outputs();

}  // namespace graft::cli
