#pragma once

#include <string_view>

#include "image.hpp"

namespace graft::cli {

/// What the structure of an image file tells, before any pixel is decoded.
struct image_survey {
  image_size size = {};
  std::string_view exif = {};  ///< From its byte order mark on. Empty if there is none.
};

/// Tells JPEG, PNG and BMP by their contents. Refuses other formats, sizes past the limits, and the damage
/// and the variants that stb_image would misread without a word.
image_survey survey_image(std::string_view file);

}  // namespace graft::cli
