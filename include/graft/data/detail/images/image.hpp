#pragma once

#include <graft/data/image_options.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace graft::data::detail {

inline constexpr std::size_t longest_image_side = 65'535;

inline constexpr std::size_t most_image_pixels = std::size_t{1} << 28U;

/// Rows from the top, of pixels from the left. A pixel is one grey byte, or red, green and blue.
struct image {
  image_size size;
  std::size_t channels = 0;
  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(size.pixels() * channels);
};

}  // namespace graft::data::detail
