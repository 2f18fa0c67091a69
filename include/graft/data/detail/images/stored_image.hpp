#pragma once

#include <graft/core/error.hpp>
#include <graft/data/detail/images/format.hpp>
#include <graft/data/detail/images/image.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace graft::data::detail {

/// A picture as its file has it, which may be on its side.
struct stored_image {
  image pixels;
  int exif_orientation = 0;  ///< 0 if there is none.
  std::string xmp = {};
};

/// Call it before taking memory for the pixels. `most_coded` is the most that the file's bytes could hold.
inline image_size checked_size(image_size size, std::size_t most_coded = most_image_pixels) {
  require(std::max(size.height, size.width) <= longest_image_side && size.pixels() <= most_image_pixels,
          "it has ", size, " pixels, and the limits are ", longest_image_side, " a side and ",
          most_image_pixels, " in all");
  require(size.pixels() > 0, "it is damaged: it has no pixels");
  require(size.pixels() <= most_coded, "the file is too short for its ", size, " pixels");
  return size;
}

}  // namespace graft::data::detail
