#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace graft::data::detail {

enum class image_format : std::uint8_t { jpeg, png, webp, gif, bmp };

inline constexpr std::string_view image_formats = "JPEG, PNG, WebP, GIF or BMP";

/// By the signature that a file starts with.
constexpr std::optional<image_format> format_of(std::string_view file) {
  if (file.starts_with("\xff\xd8\xff")) return image_format::jpeg;
  if (file.starts_with("\x89PNG")) return image_format::png;
  if (file.starts_with("RIFF") && file.substr(0, 12).ends_with("WEBP")) return image_format::webp;
  if (file.starts_with("GIF8")) return image_format::gif;
  if (file.starts_with("BM")) return image_format::bmp;
  return std::nullopt;
}

}  // namespace graft::data::detail
