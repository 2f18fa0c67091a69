#pragma once

#include <graft/core/text.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace graft::cli {

inline constexpr std::size_t longest_image_side = 65'535;
inline constexpr std::size_t most_image_pixels = std::size_t{1} << 28U;

struct image_size {
  std::size_t height = 0;
  std::size_t width = 0;

  [[nodiscard]] std::size_t pixels() const { return height * width; }
  friend bool operator==(image_size, image_size) = default;
  friend std::string to_string(image_size size) { return text(size.height, 'x', size.width); }
};

/// Rows from the top, of pixels from the left. A pixel is one grey byte, or red, green and blue.
struct image {
  image_size size;
  std::size_t channels = 0;
  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(size.pixels() * channels);
};

}  // namespace graft::cli
