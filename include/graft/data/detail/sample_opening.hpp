#pragma once

#include <graft/data/detail/sample_files.hpp>
#include <graft/data/samples.hpp>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <utility>

namespace graft::data::detail {

template <class>
sample_source open_sample_files(const std::filesystem::path& path, const model_interface& ports,
                                const sample_options& options, zip_codec codec) {
  try {
    return source_of(files_at(path, codec, options.diagnostics), ports, options);
  } catch (const error& e) {
    throw e.in_stage("reading " + path.string()).of_kind(fault::samples);
  }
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

template <class>
graft::sample_source graft::data::samples_of(std::size_t count,
                                             std::function<named_tensors(std::size_t index)> read,
                                             const model_interface& ports, const sample_options& options) {
  if (count == 0) throw error{"there are no samples"}.of_kind(fault::samples);
  const auto open = [read = std::move(read)](std::size_t index) {
    detail::stored_arrays found{detail::array_format::npz, {}};
    for (named_tensor& each : read(index))
      found.arrays.push_back(detail::in_memory(std::move(each.name), std::move(each.value)));
    return found;
  };
  return detail::source_of({count, [](std::size_t index) { return text("sample ", index); }, open, true},
                           ports, options);
}

template <class>
graft::tensor graft::data::converted_for(const interface_port& port, const tensor& array) {
  return detail::convert_for(port, array);
}
