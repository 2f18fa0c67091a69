#pragma once

#include <string_view>

#include "../../codec.hpp"

// One decoder for each format, each on that format's usual library.
namespace graft::cli {

stored_image decode_jpeg(std::string_view file);
stored_image decode_png(std::string_view file);
stored_image decode_webp(std::string_view file);
stored_image decode_gif(std::string_view file);
stored_image decode_bmp(std::string_view file);

/// The orientation in a block of EXIF data, with or without its label. 0 if there is none, or it is
/// unreadable.
int exif_orientation(std::string_view exif);

inline constexpr std::string_view exif_label{"Exif\0\0", 6};

}  // namespace graft::cli
