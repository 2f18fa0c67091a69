#pragma once

#include <graft/data/detail/decoders/exif.hpp>
#include <graft/data/detail/images/stored_image.hpp>

#include <png.h>

#include <charconv>
#include <cstddef>
#include <new>
#include <span>
#include <sstream>
#include <string>
#include <string_view>

namespace graft::data::detail {

/// ImageMagick keeps EXIF data in a text: a name, a size, and lines of hexadecimal digits.
inline std::string from_raw_profile(const char* profile) {
  std::istringstream words{profile};
  std::string bytes;
  std::string line;
  for (words >> line >> line; words >> line;) {
    for (std::size_t i = 0; i + 1 < line.size(); i += 2) {
      unsigned char byte = 0;
      std::from_chars(&line[i], &line[i + 2], byte, 16);
      bytes += static_cast<char>(byte);
    }
  }
  return bytes;
}

class png_decoder {
 public:
  explicit png_decoder(std::string_view file) : unread_{file} {
    if (info_ == nullptr) throw std::bad_alloc{};
    png_set_read_fn(png_, &unread_, read_bytes);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours are lower, and say what they are.
    // libpng's own reader drops this chunk if it has JPEG's label, which many writers leave on.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_ALWAYS, reinterpret_cast<png_const_bytep>("eXIf"), 1);
  }
  png_decoder(const png_decoder&) = delete;
  png_decoder& operator=(const png_decoder&) = delete;
  ~png_decoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  image read_pixels() {
    const std::size_t most_coded = 1032 * 8 * unread_.size();  // Deflate's best ratio, at one bit a pixel.
    png_read_info(png_, info_);
    image found{
        checked_size({png_get_image_height(png_, info_), png_get_image_width(png_, info_)}, most_coded), 3};
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    for (int pass = 0; pass < passes; ++pass) {
      for (std::size_t y = 0; y < found.size.height; ++y)
        png_read_row(png_, &found.bytes[y * found.size.width * found.channels], nullptr);
    }
    png_read_end(png_, info_);
    return found;
  }

  [[nodiscard]] std::string exif() const {
    png_unknown_chunkp chunks = nullptr;
    if (png_get_unknown_chunks(png_, info_, &chunks) == 0)
      return from_raw_profile(text_of("Raw profile type exif"));
    return {chunks->data, chunks->data + chunks->size};
  }

  [[nodiscard]] const char* text_of(std::string_view key) const {
    png_textp first = nullptr;
    const auto count = static_cast<std::size_t>(png_get_text(png_, info_, &first, nullptr));
    for (const png_text& each : std::span{first, count}) {
      if (each.key == key) return each.text;
    }
    return "";
  }

 private:
  static void read_bytes(png_structp png, png_bytep into, std::size_t size) {
    std::string_view& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
    require(size <= rest.size(), "the file is truncated");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(into), size));
  }
  static void refuse(png_structp /*png*/, png_const_charp reason) {
    fail("it is damaged or of an unsupported kind: ", reason);
  }
  static void ignore(png_structp /*png*/, png_const_charp /*warning*/) {}

  std::string_view unread_;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, refuse, ignore);
  png_infop info_ = png_create_info_struct(png_);
};

inline stored_image decode_png(std::string_view file) {
  png_decoder decoder{file};
  // In this order, since notes may follow the pixels.
  return {decoder.read_pixels(), exif_orientation(decoder.exif()), decoder.text_of("XML:com.adobe.xmp")};
}

}  // namespace graft::data::detail
