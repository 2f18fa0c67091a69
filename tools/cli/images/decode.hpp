#pragma once

#include <string_view>

#include "image.hpp"

namespace graft::cli {

/// The upright picture in a file of one of the `image_formats`, as 8-bit red, green and blue. Alpha is
/// dropped.
image decode_image(std::string_view file);

}  // namespace graft::cli
