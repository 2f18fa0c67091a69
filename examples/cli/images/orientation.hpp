#pragma once

#include <string_view>

#include "image.hpp"

namespace graft::cli {

/// Turns and mirrors an image as its EXIF data says. Like a viewer, it leaves the image as it is if that
/// data is absent or unreadable.
image upright(image stored, std::string_view exif);

}  // namespace graft::cli
