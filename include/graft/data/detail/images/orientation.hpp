#pragma once

#include <graft/data/detail/images/stored_image.hpp>

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

namespace graft::data::detail {

/// XMP writes a property as an attribute or as an element, in either case with its value right after its
/// name.
inline int xmp_orientation(std::string_view xmp) {
  constexpr std::string_view property = "tiff:Orientation";
  const std::size_t name = xmp.find(property);
  if (name == std::string_view::npos) return 0;
  const std::size_t value = xmp.find_first_not_of("=\"'> \t\r\n", name + property.size());
  return value == std::string_view::npos ? 0 : xmp[value] - '0';
}

/// Turns and mirrors a picture as its EXIF data says, or else its XMP data.
inline image upright(stored_image stored) {
  const int orientation =
      stored.exif_orientation != 0 ? stored.exif_orientation : xmp_orientation(stored.xmp);
  if (orientation < 2 || orientation > 8) return std::move(stored.pixels);
  const image& from = stored.pixels;
  const bool transposed = orientation >= 5;
  const bool last_row_first = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool last_column_first = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;

  const auto [height, width] = from.size;
  image turned{transposed ? image_size{width, height} : from.size, from.channels};
  for (std::size_t y = 0; y < height; ++y) {
    for (std::size_t x = 0; x < width; ++x) {
      const std::size_t row = last_row_first ? height - 1 - y : y;
      const std::size_t column = last_column_first ? width - 1 - x : x;
      const std::size_t to = transposed ? x * height + y : y * width + x;
      std::copy_n(&from.bytes[(row * width + column) * from.channels], from.channels,
                  &turned.bytes[to * from.channels]);
    }
  }
  return turned;
}

}  // namespace graft::data::detail
