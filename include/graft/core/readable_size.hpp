#pragma once

#include <graft/core/text.hpp>

#include <array>
#include <cstddef>
#include <string>

namespace graft {

/// Such as "97.5 MB", in powers of 1000.
inline std::string readable_size(std::size_t bytes) {
  if (bytes < 1000) return text(bytes, " B");
  constexpr std::array units{"kB", "MB", "GB", "TB"};
  std::size_t unit = 0;
  std::size_t tenth = 100;
  for (; unit + 1 < units.size() && bytes + tenth / 2 >= tenth * 10'000; ++unit) tenth *= 1000;
  const std::size_t tenths = (bytes + tenth / 2) / tenth;
  return text(tenths / 10, '.', tenths % 10, ' ', units.at(unit));
}

}  // namespace graft
