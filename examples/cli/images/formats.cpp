#include "formats.hpp"

#include <graft/core/git_lfs.hpp>

#include <zlib.h>

#include <algorithm>
#include <cstdint>

#include "byte_fields.hpp"

namespace graft::cli {
namespace {

constexpr std::string_view jpeg_signature = "\xff\xd8";
constexpr std::string_view png_signature = "\x89PNG\r\n\x1a\n";
constexpr std::string_view bmp_signature = "BM";

/// `most_per_byte` is the number of pixels that the format can code in one byte.
image_size checked_size(image_size size, const byte_fields& file, std::size_t most_per_byte) {
  require(std::max(size.height, size.width) <= longest_image_side && size.pixels() <= most_image_pixels,
          "it has ", size, " pixels, and the limits are ", longest_image_side, " a side and ",
          most_image_pixels, " in all");
  require(size.pixels() > 0, "it is damaged: it has no pixels");
  require(size.pixels() / most_per_byte <= file.bytes.size(), "the file is too short for its ", size,
          " pixels");
  return size;
}

/// The second byte of a marker, from table B.1 of ITU-T T.81.
enum jpeg_marker : std::size_t {
  baseline_frame = 0xc0,
  progressive_frame = 0xc2,
  huffman_tables = 0xc4,
  last_frame = 0xcf,
  first_restart = 0xd0,
  end_of_image = 0xd9,
  start_of_scan = 0xda,
  exif_segment = 0xe1,
  adobe_segment = 0xee,
};

/// The place of the next marker's second byte. Coded data, restarts and padding are passed over.
std::size_t find_marker(const byte_fields& file, std::size_t place) {
  for (;;) {
    place = file.bytes.find('\xff', place);
    require(place != std::string_view::npos, "the file is truncated");
    const std::size_t code = file.number(++place, 1);
    const bool restart = code >= first_restart && code < first_restart + 8;
    if (code != 0 && code != 0xff && !restart) return place;
  }
}

/// stb_image 2.27 trusts these counts, and would write past its tables.
void check_huffman_tables(const byte_fields& segment) {
  constexpr std::size_t header_size = 17;
  for (std::size_t place = 0; place < segment.bytes.size();) {
    std::size_t symbols = 0;
    for (std::size_t length = 1; length < header_size && segment.has(place, header_size); ++length)
      symbols += segment.number(place + length, 1);
    require(symbols <= 256 && segment.has(place, header_size + symbols), "it is damaged: bad Huffman table");
    place += header_size + symbols;
  }
}

image_survey survey_jpeg(const byte_fields& file) {
  constexpr std::size_t most_scans = 1000;
  constexpr std::string_view exif_label{"Exif\0\0", 6};
  constexpr std::size_t most_per_byte = 8 * 64;  // A block of 64 pixels takes at least a bit.
  image_survey found;
  std::size_t components = 0;
  std::size_t scans = 0;
  bool names_its_colours = false;
  for (std::size_t place = find_marker(file, jpeg_signature.size()); file.number(place, 1) != end_of_image;) {
    const std::size_t marker = file.number(place, 1);
    const std::size_t length = file.number(place + 1, 2);
    require(length >= 2, "it is damaged: bad segment length");
    const byte_fields segment{file.part(place + 3, length - 2)};
    if (marker == huffman_tables) {
      check_huffman_tables(segment);
    } else if (marker >= baseline_frame && marker <= last_frame) {
      require(marker <= progressive_frame && segment.number(0, 1) == 8,
              "lossless, arithmetic-coded and 12-bit JPEG are not supported; convert it to PNG");
      require(components == 0, "it is damaged: it has two frames");
      found.size = checked_size({segment.number(1, 2), segment.number(3, 2)}, file, most_per_byte);
      components = segment.number(5, 1);
    } else if (marker == start_of_scan) {
      require(++scans <= most_scans, "it has more than the limit of ", most_scans, " scans");
    } else if (marker == exif_segment && segment.bytes.starts_with(exif_label) && found.exif.empty()) {
      found.exif = segment.bytes.substr(exif_label.size());
    } else if (marker == adobe_segment && segment.bytes.starts_with("Adobe")) {
      names_its_colours = true;
    }
    place = find_marker(file, place + 1 + length);
  }
  require(scans > 0, "it is damaged: it has no pixels");
  require(components != 4 || names_its_colours,
          "it does not say what its four channels are; convert it to RGB");
  return found;
}

image_survey survey_png(const byte_fields& file) {
  constexpr std::size_t most_per_byte = 1032 * 8;  // Deflate's best ratio, at one bit a pixel.
  image_survey found;
  for (std::size_t place = png_signature.size();;) {
    const std::size_t length = file.number(place, 4);
    const std::string_view chunk = file.part(place + 4, 4 + length);
    require(crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size()) ==
                file.number(place + 8 + length, 4),
            "it is damaged: a checksum does not match");
    require(!chunk.starts_with("CgBI"), "Apple's variant of PNG is not supported; save it again as PNG");
    if (chunk.starts_with("IHDR"))
      found.size = checked_size({file.number(place + 12, 4), file.number(place + 8, 4)}, file, most_per_byte);
    if (chunk.starts_with("eXIf")) found.exif = chunk.substr(4);
    if (chunk.starts_with("IEND")) return found;
    place += 12 + length;
  }
}

image_survey survey_bmp(const byte_fields& file) {
  constexpr std::size_t most_per_byte = 8;
  require(file.number(14, 4) >= 40, "BMP from OS/2 is not supported; convert it to PNG");
  // The height is negative if the top row comes first.
  const std::int64_t height = static_cast<std::int32_t>(file.number(22, 4));
  return {checked_size({static_cast<std::size_t>(std::max(height, -height)), file.number(18, 4)}, file,
                       most_per_byte)};
}

}  // namespace

image_survey survey_image(std::string_view file) {
  if (file.starts_with(jpeg_signature)) return survey_jpeg({file});
  if (file.starts_with(png_signature)) return survey_png({file});
  if (file.starts_with(bmp_signature)) return survey_bmp({.bytes = file, .big_endian = false});
  require(!file.empty(), "the file is empty");
  detail::refuse_lfs_pointer(file);
  fail("its contents are not JPEG, PNG or BMP; convert it to one of those");
}

}  // namespace graft::cli
