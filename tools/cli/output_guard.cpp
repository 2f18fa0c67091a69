#include "output_guard.hpp"

#include <graft/core/os/output_file.hpp>
#include <graft/data/file_names.hpp>

#include <filesystem>
#include <system_error>

#include "subcommand.hpp"

namespace graft::cli {
namespace {

struct planned_output {
  std::string path;
  os::file_kind kind;
};

// A process runs one command.
std::vector<planned_output> planned_outputs;
std::vector<os::file_claim> protected_inputs;

void require_no_input(const planned_output& output) {
  if (const auto input = os::find_claimed(output.path, output.path, output.kind))
    throw usage_error{text("writing ", output.path, " would destroy the input ", input->string())};
}

}  // namespace

void plan_output(const std::string& path, os::file_kind kind) {
  require_no_input(planned_outputs.emplace_back(planned_output{path, kind}));
  std::error_code trouble;
  const std::filesystem::file_status status = std::filesystem::status(path, trouble);
  require(std::filesystem::status_known(status), "cannot write '", path, "': ", trouble.message());
  // Opening a pipe would end what its reader gets.
  if (!std::filesystem::is_other(status)) const os::output_file trial{path, kind};
}

void check_output(const std::string& path, std::string_view extension,
                  const std::vector<std::string>& inputs) {
  if (path.empty()) throw usage_error{"the output needs the name of a file"};
  for (const std::string& input : inputs) {
    if (std::error_code absent; std::filesystem::equivalent(path, input, absent))
      throw usage_error{text("writing ", path, " would destroy the input ", input)};
    protect_input(input);
  }
  if (data::has_extension(path, {".onnx", ".graft", ".npy", ".npz"}) &&
      !data::has_extension(path, {extension}))
    throw usage_error{text("the output is a ", extension, " file, so the name ", path, " would mislead")};
  plan_output(path, extension == ".onnx"    ? os::file_kind::model
                    : extension == ".graft" ? os::file_kind::program
                                            : os::file_kind::other);
}

void protect_input(const std::string& path) { protected_inputs.push_back(os::claim_files({path})); }

void check_planned_outputs() {
  for (const planned_output& output : planned_outputs) require_no_input(output);
}

}  // namespace graft::cli
