#pragma once

#include <graft/core/os/file_claim.hpp>
#include <graft/data/detail/sample_reader.hpp>
#include <graft/data/file_names.hpp>

#include <cstddef>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

// Which files hold samples.
namespace graft::data::detail {

struct sample_listing {
  std::vector<std::filesystem::path> sources;  ///< What `open_arrays` takes.
  std::vector<std::filesystem::path> files;    ///< What it then reads.
  std::vector<std::filesystem::path> others;
  std::vector<std::filesystem::path> unlisted;
};

inline sample_listing list_samples(const std::filesystem::path& path) {
  std::error_code failure;
  const bool is_folder = std::filesystem::is_directory(path, failure);
  require(!failure, "cannot open '", path.string(), "': ", failure.message());
  if (!is_folder) return {{path}, {path}, {}, {}};

  folder_contents below = files_below(path);
  sample_listing found{{}, {}, {}, std::move(below.unlisted)};
  for (std::filesystem::path& file : below.files) {
    const bool is_numpy = has_extension(file, {".npy", ".npz"});
    if (is_numpy) found.sources.push_back(file);
    if (file.filename() == pb_name(0)) found.sources.push_back(file.parent_path());
    const bool is_read = is_numpy || (is_pb_input(file) && is_pb_folder(file.parent_path()));
    (is_read ? found.files : found.others).push_back(std::move(file));
  }
  return found;
}

/// No output may replace one of them while the result lives.
inline array_files files_at(const std::filesystem::path& path, zip_codec codec,
                            const diagnostic_sink& diagnostics) {
  sample_listing found = list_samples(path);
  require(!found.sources.empty() || found.unlisted.empty(), "cannot list ",
          some_of(found.unlisted, "folder"));
  require(!found.sources.empty(), "the folder holds no .npy, .npz or input_0.pb");
  const std::string stage = "reading " + path.string();
  if (!found.unlisted.empty())
    emit(diagnostics, {severity::warning, stage, "cannot list " + some_of(found.unlisted, "folder")});
  if (!found.others.empty())
    emit(diagnostics, {severity::note, stage, "ignored " + some_of(found.others, "other file")});
  return {found.sources.size(), [paths = found.sources](std::size_t index) { return paths[index].string(); },
          [paths = found.sources, codec, claim = os::claim_files(std::move(found.files))](std::size_t index) {
            return open_arrays(paths[index], codec);
          }};
}

}  // namespace graft::data::detail
