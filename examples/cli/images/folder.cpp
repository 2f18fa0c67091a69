#include "folder.hpp"

#include <graft/data/file_names.hpp>

#include <set>
#include <system_error>

namespace graft::cli {
namespace {

void classify_file(const std::filesystem::path& file, image_folder& found) {
  if (data::has_extension(file, {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp"})) {
    found.images.push_back(file);
  } else if (data::has_extension(file, {".avif", ".dcm", ".dng", ".exr", ".gif", ".heic", ".heif", ".jp2",
                                        ".jxl", ".pbm", ".pgm", ".ppm", ".tga", ".tif", ".tiff", ".webp"})) {
    found.undecodable.push_back(file);
  } else {
    found.others.push_back(file);
  }
}

void find_below(const std::filesystem::path& path, std::set<std::filesystem::path>& entered,
                image_folder& found) {
  std::error_code failure;
  if (!std::filesystem::is_directory(path, failure)) return classify_file(path, found);
  if (!entered.insert(std::filesystem::canonical(path, failure)).second) return;
  for (const std::filesystem::path& entry : data::visible_entries(path, failure))
    find_below(entry, entered, found);
  if (failure) found.unlisted.push_back(path);
}

}  // namespace

image_folder find_images(const std::filesystem::path& path) {
  // A link to a folder above this one is a loop too, and would bring in its neighbours.
  std::set<std::filesystem::path> entered;
  std::error_code absent;
  for (std::filesystem::path above = std::filesystem::canonical(path, absent); above.has_relative_path();) {
    above = above.parent_path();
    entered.insert(above);
  }
  image_folder found;
  found.path = path;
  find_below(path, entered, found);
  return found;
}

}  // namespace graft::cli
