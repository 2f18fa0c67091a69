#pragma once

#include "codec.hpp"

namespace graft::cli {

/// Turns and mirrors a picture as its EXIF data says, or else its XMP data.
image upright(stored_image stored);

}  // namespace graft::cli
