#pragma once

#include <graft/data/detail/images/format.hpp>
#include <graft/data/file_names.hpp>
#include <graft/data/images.hpp>

#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace graft::data {
namespace detail {

/// Not for BMP, whose two letters may start any text.
inline bool starts_like_image(const std::filesystem::path& file) {
  if (std::error_code absent; !std::filesystem::is_regular_file(file, absent)) return false;
  std::string start(12, '\0');
  std::ifstream{file, std::ios::binary}.read(start.data(), std::ssize(start));
  return format_of(start).value_or(image_format::bmp) != image_format::bmp;
}

inline std::vector<std::filesystem::path>& list_for(const std::filesystem::path& file, image_folder& found) {
  if (has_extension(file, {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp", ".dib"}))
    return found.images;
  if (has_extension(file, {".npy", ".npz"}) || file.filename() == "input_0.pb") return found.arrays;
  const bool names_another_format =
      has_extension(file, {".avif", ".dcm", ".dng", ".exr", ".heic", ".heif", ".jp2", ".jxl", ".pbm", ".pgm",
                           ".ppm", ".tga", ".tif", ".tiff"});
  // Phones and browsers convert a picture and keep its name, or give it none.
  if ((names_another_format || !file.has_extension() || file == found.path) && starts_like_image(file))
    return found.images;
  return names_another_format ? found.undecodable : found.others;
}

}  // namespace detail

template <class>
image_folder find_images(const std::filesystem::path& path) {
  folder_contents below = files_below(path);
  image_folder found{.path = path, .unlisted = std::move(below.unlisted)};
  for (const std::filesystem::path& file : below.files) detail::list_for(file, found).push_back(file);
  return found;
}

}  // namespace graft::data
