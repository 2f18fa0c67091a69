#pragma once

#include <graft/core/error.hpp>
#include <graft/core/os/output_file.hpp>
#include <graft/core/text.hpp>
#include <graft/data/file_names.hpp>

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "command_line.hpp"

// What is found wrong with an output's path before the work, which may take minutes.
namespace graft::cli {

inline void require_writable(const std::string& path) {
  std::error_code trouble;
  const std::filesystem::file_status status = std::filesystem::status(path, trouble);
  require(std::filesystem::status_known(status), "cannot write '", path, "': ", trouble.message());
  // Opening a pipe would end what its reader gets.
  if (!std::filesystem::is_other(status)) const os::output_file trial{path};
}

/// `kind` is the usual extension of what is written. `inputs` are those of other kinds, which it could only
/// destroy.
inline void check_output(const std::string& path, std::string_view kind,
                         const std::vector<std::string>& inputs) {
  if (path.empty()) throw usage_error{"the output needs the name of a file"};
  for (const std::string& input : inputs) {
    if (std::error_code absent; std::filesystem::equivalent(path, input, absent))
      throw usage_error{text("writing ", path, " would destroy the input ", input)};
  }
  if (data::has_extension(path, {".onnx", ".graft", ".npy", ".npz"}) && !data::has_extension(path, {kind}))
    throw usage_error{text("the output is a ", kind, " file, so the name ", path, " would mislead")};
  require_writable(path);
}

}  // namespace graft::cli
