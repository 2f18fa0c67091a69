#include "formats.hpp"

namespace graft::cli {

stored_image decode_stored(std::string_view file, image_format format) {
  switch (format) {
    case image_format::jpeg: return decode_jpeg(file);
    case image_format::png: return decode_png(file);
    case image_format::webp: return decode_webp(file);
    case image_format::gif: return decode_gif(file);
    default: return decode_bmp(file);
  }
}

}  // namespace graft::cli
