#pragma once

#include <filesystem>
#include <vector>

namespace graft::cli {

/// What a file, or a folder with all its subfolders, holds. Each list is in natural order.
struct image_folder {
  std::filesystem::path path;
  std::vector<std::filesystem::path> images = {};
  std::vector<std::filesystem::path> undecodable = {};  ///< Images by their extension, in other formats.
  std::vector<std::filesystem::path> arrays = {};
  std::vector<std::filesystem::path> others = {};    ///< Other files, but not hidden ones.
  std::vector<std::filesystem::path> unlisted = {};  ///< Folders that cannot be read.
};

/// Follows links, and enters each folder once.
image_folder find_images(const std::filesystem::path& path);

}  // namespace graft::cli
