#pragma once

#include <graft/data/detail/sample_files.hpp>
#include <graft/data/samples.hpp>

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <utility>

namespace graft::data::detail {

template <class>
sample_source open_sample_files(const std::filesystem::path& path, const model_interface& ports,
                                const sample_options& options, zip_codec codec) {
  std::shared_ptr<const sample_files> files;
  try {
    files = std::make_shared<const sample_files>(path, ports, options, codec);
  } catch (const error& e) {
    throw e.in_stage("reading " + path.string());
  }
  return sample_source{[files]() -> sample_source::reader { return sample_reader{files}; }};
}

template <class>
std::set<std::string> list_array_names(const std::filesystem::path& path) {
  std::set<std::string> names;
  for (const std::filesystem::path& source : list_samples(path).sources) {
    if (!is_pb_folder(source) && has_extension(source, {".npy"})) continue;
    try {
      for (stored_array& array : open_arrays(source, {}).arrays) names.insert(std::move(array.name));
    } catch (const error&) {
      continue;  // Reading the samples says what is wrong with it.
    }
  }
  return names;
}

}  // namespace graft::data::detail
