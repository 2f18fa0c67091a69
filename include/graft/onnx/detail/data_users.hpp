#pragma once

#include <graft/core/os/file_claim.hpp>
#include <graft/core/os/mapped_file.hpp>
#include <graft/onnx/detail/data_location.hpp>
#include <graft/onnx/detail/embedding.hpp>

#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <system_error>

// Which files of external data the models on disk refer to.
namespace graft::onnx::detail {

inline void gather_locations(message_kind kind, std::string_view proto, std::set<std::string>& found,
                             std::size_t depth = 0) {
  if (kind == message_kind::graph) limits::check_nesting(depth++);
  for (const field& f : fields{proto}) {
    if (const std::optional<message_kind> inner = nested_kind(kind, f.number)) {
      gather_locations(*inner, f.bytes(), found, depth);
    } else if (kind == message_kind::tensor && f.number == tensor_proto::external_data &&
               bytes_field(f.bytes(), entry_proto::key) == "location") {
      found.emplace(bytes_field(f.bytes(), entry_proto::value));
    }
  }
}

/// The locations that a file names, as far as it is an ONNX model. Nothing if it cannot be opened.
inline std::optional<std::set<std::string>> data_locations(const std::filesystem::path& path) {
  std::optional<std::set<std::string>> found;
  try {
    const shared_bytes file = os::map_file(path);
    gather_locations(message_kind::model, as_chars(file.bytes), found.emplace());
  } catch (const error&) {
    return found;
  }
  return found;
}

/// Whether a file in `folder` other than `model`, which is a real path, refers to `data` or might.
inline bool has_other_user(const std::filesystem::path& data, const std::filesystem::path& folder,
                           const std::filesystem::path& model) {
  std::error_code failure;
  for (std::filesystem::directory_iterator entry{folder, failure};
       entry != std::filesystem::directory_iterator{}; entry.increment(failure)) {
    std::error_code gone;
    if (!entry->is_regular_file(gone) || os::detail::is_same_file(*entry, data)) continue;
    const auto locations = data_locations(*entry);
    const auto is_data = [&](const std::string& location) {
      return !spells_a_way_out(location) && os::detail::is_same_file(folder / location, data);
    };
    if (locations && std::none_of(locations->begin(), locations->end(), is_data)) continue;
    if (std::filesystem::canonical(*entry, gone) != model) return true;
  }
  return static_cast<bool>(failure);
}

}  // namespace graft::onnx::detail
