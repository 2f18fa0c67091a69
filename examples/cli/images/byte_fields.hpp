#pragma once

#include <graft/core/error.hpp>

#include <cstddef>
#include <string_view>

namespace graft::cli {

/// Reads the parts of an image file, each at its offset. One that reaches past the end is an error.
struct byte_fields {
  std::string_view bytes;
  bool big_endian = true;

  [[nodiscard]] bool has(std::size_t offset, std::size_t size) const {
    return offset <= bytes.size() && size <= bytes.size() - offset;
  }

  [[nodiscard]] std::string_view part(std::size_t offset, std::size_t size) const {
    require(has(offset, size), "the file is truncated");
    return bytes.substr(offset, size);
  }

  [[nodiscard]] std::size_t number(std::size_t offset, std::size_t width) const {
    const std::string_view digits = part(offset, width);
    std::size_t value = 0;
    for (std::size_t i = 0; i < width; ++i)
      value = value << 8U | static_cast<unsigned char>(digits[big_endian ? i : width - 1 - i]);
    return value;
  }
};

}  // namespace graft::cli
