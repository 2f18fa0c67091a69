#pragma once

#include <graft/core/error.hpp>

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <system_error>

namespace graft::onnx::detail {

/// Whether a location starts at a root or climbs, in the spelling of any system.
inline bool spells_a_way_out(std::string_view location) {
  constexpr std::string_view separators = "/\\";
  const std::size_t first_separator = location.find_first_of(separators);
  const bool has_drive = first_separator == 2 && location[1] == ':';
  if (first_separator == 0 || has_drive || std::filesystem::path{location}.has_root_path()) return true;
  while (!location.empty()) {
    const std::string_view part = location.substr(0, location.find_first_of(separators));
    if (part == "..") return true;
    location.remove_prefix(std::min(location.size(), part.size() + 1));
  }
  return false;
}

/// With every link followed.
inline std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code problem;
  std::filesystem::path real = std::filesystem::canonical(path, problem);
  require(problem != std::errc::no_such_file_or_directory, "the external data '", path.string(),
          "' is missing");
  require(!problem, "cannot open '", path.string(), "': ", problem.message());
  return real;
}

/// The file that a model's external data names, which must lie in the model's folder.
inline std::filesystem::path locate_data(const std::filesystem::path& model, std::string_view location) {
  require(!location.empty() && location.find('\0') == std::string_view::npos,
          "the external data has no valid location");
  require(!model.empty(), "the external data '", location, "' cannot be found for a model read from bytes");
  const auto require_inside = [&](bool inside) {
    require(inside, "the external data '", location, "' lies outside the model's folder");
  };
  require_inside(!spells_a_way_out(location));  // First, since merely looking at a path can reach a network.

  const std::filesystem::path folder = std::filesystem::absolute(model).parent_path();
  std::filesystem::path file = real_path(folder / location);
  const auto lies_in = [&](const std::filesystem::path& real_folder) {
    return file.native().starts_with((real_folder / "").native());
  };
  // In a download cache, both the model and its data are links into one other folder.
  require_inside(lies_in(real_path(folder)) || lies_in(real_path(model).parent_path()));
  return file;
}

}  // namespace graft::onnx::detail
