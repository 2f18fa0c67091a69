#pragma once

#include <graft/data/detail/decoders/exif.hpp>
#include <graft/data/detail/images/stored_image.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// These need <cstdio>, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace graft::data::detail {

[[noreturn]] inline void refuse_jpeg(j_common_ptr decoder) {
  require(decoder->err->msg_code != JWRN_JPEG_EOF, "the file is truncated");
  std::array<char, JMSG_LENGTH_MAX> reason{};
  decoder->err->format_message(decoder, reason.data());
  fail("it is damaged or of an unsupported kind: ", reason.data());
}

/// libjpeg warns of harmless padding, but also of a file that ends early, whose rest it would paint grey.
inline void hear_jpeg_warning(j_common_ptr decoder, int /*level*/) {
  if (decoder->err->msg_code == JWRN_JPEG_EOF) refuse_jpeg(decoder);
}

/// Each scan of a progressive file costs a pass over all its pixels, and needs only a few bytes.
inline void limit_scans(j_common_ptr decoder) {
  constexpr int most_scans = 1000;
  require(reinterpret_cast<j_decompress_ptr>(decoder)->input_scan_number <= most_scans,
          "it has more than the limit of ", most_scans, " scans");
}

/// The contents of the first APP1 segment with this label.
inline std::string_view application_data(const jpeg_decompress_struct& decoder, std::string_view label) {
  for (jpeg_saved_marker_ptr marker = decoder.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view contents{reinterpret_cast<const char*>(marker->data), marker->data_length};
    if (contents.starts_with(label)) return contents.substr(label.size());
  }
  return {};
}

/// JPEG stores inks inverted, so 255 is none.
inline void inks_to_rgb(const std::vector<JSAMPLE>& cmyk, std::uint8_t* rgb) {
  for (std::size_t i = 0; i < cmyk.size(); i += 4) {
    for (std::size_t ink = 0; ink < 3; ++ink)
      *rgb++ = static_cast<std::uint8_t>((cmyk[i + ink] * cmyk[i + 3] + 127) / 255);
  }
}

inline void read_scanlines(jpeg_decompress_struct& decoder, image& into) {
  const bool has_inks = decoder.num_components == 4;
  decoder.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
  std::vector<JSAMPLE> inks(has_inks ? 4 * into.size.width : 0);
  jpeg_start_decompress(&decoder);
  for (std::size_t y = 0; y < into.size.height; ++y) {
    std::uint8_t* const rgb = &into.bytes[y * into.size.width * into.channels];
    JSAMPROW row = has_inks ? inks.data() : rgb;
    jpeg_read_scanlines(&decoder, &row, 1);
    inks_to_rgb(inks, rgb);
  }
}

inline stored_image decode_jpeg(std::string_view file) {
  constexpr std::size_t most_per_byte = 8 * 64;  // A block of 64 pixels takes at least a bit.
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  jpeg_decompress_struct decoder{};
  decoder.err = jpeg_std_error(&errors);
  errors.error_exit = refuse_jpeg;
  errors.emit_message = hear_jpeg_warning;
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> closer{&decoder,
                                                                                   jpeg_destroy_decompress};
  jpeg_create_decompress(&decoder);
  progress.progress_monitor = limit_scans;
  decoder.progress = &progress;

  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_save_markers(&decoder, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&decoder, TRUE);
  stored_image found{
      {checked_size({decoder.image_height, decoder.image_width}, most_per_byte * file.size()), 3},
      exif_orientation(application_data(decoder, exif_label)),
      std::string{application_data(decoder, "http://ns.adobe.com/xap/1.0/")}};
  read_scanlines(decoder, found.pixels);
  return found;
}

}  // namespace graft::data::detail
