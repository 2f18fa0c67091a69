#include "orientation.hpp"

#include <algorithm>

#include "byte_fields.hpp"

namespace graft::cli {
namespace {

constexpr std::size_t already_upright = 1;

/// From 1 to 8. EXIF data is a TIFF file, and this is a tag in its first directory.
std::size_t orientation_in(std::string_view exif) {
  constexpr std::size_t orientation_tag = 0x112;
  constexpr std::size_t long_type = 4;
  constexpr std::size_t entry_size = 12;
  const byte_fields tiff{exif, exif.starts_with("MM")};
  if (!tiff.has(0, 8) || !tiff.has(tiff.number(4, 4), 2)) return already_upright;
  const std::size_t directory = tiff.number(4, 4);
  for (std::size_t i = 0; i < tiff.number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * entry_size;
    if (!tiff.has(entry, entry_size) || tiff.number(entry, 2) != orientation_tag) continue;
    const std::size_t value = tiff.number(entry + 8, tiff.number(entry + 2, 2) == long_type ? 4 : 2);
    if (value >= 1 && value <= 8) return value;
  }
  return already_upright;
}

}  // namespace

image upright(image stored, std::string_view exif) {
  const std::size_t orientation = orientation_in(exif);
  if (orientation == already_upright) return stored;
  const bool transposed = orientation >= 5;
  const bool last_row_first = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool last_column_first = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;

  const auto [height, width] = stored.size;
  image turned{transposed ? image_size{width, height} : stored.size, stored.channels};
  for (std::size_t y = 0; y < height; ++y) {
    for (std::size_t x = 0; x < width; ++x) {
      const std::size_t row = last_row_first ? height - 1 - y : y;
      const std::size_t column = last_column_first ? width - 1 - x : x;
      const std::size_t to = transposed ? x * height + y : y * width + x;
      std::copy_n(&stored.bytes[(row * width + column) * stored.channels], stored.channels,
                  &turned.bytes[to * stored.channels]);
    }
  }
  return turned;
}

}  // namespace graft::cli
