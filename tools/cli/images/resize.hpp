#pragma once

#include "image.hpp"

namespace graft::cli {

enum class resize_filter { bilinear, bicubic };

/// The middle `kept` pixels of the image when it is scaled to `scaled`. As in Pillow, the filter widens when
/// it shrinks, so that every pixel counts. Only the kept ones are computed.
image resize_and_crop(const image& source, image_size scaled, image_size kept, resize_filter filter);

}  // namespace graft::cli
