#pragma once

#include <graft/data/detail/images/stored_image.hpp>
#include <graft/data/images.hpp>

#ifdef _WIN32
#include <graft/data/detail/decoders/imaging_component.hpp>
#else
#include <graft/data/detail/decoders/bmp.hpp>
#include <graft/data/detail/decoders/gif.hpp>
#include <graft/data/detail/decoders/jpeg.hpp>
#include <graft/data/detail/decoders/png.hpp>
#include <graft/data/detail/decoders/webp.hpp>
#endif

#include <string_view>

// One decoder for each format, each on that format's usual library. Only this folder includes those.
namespace graft::data::detail {

template <class>
stored_image decode_stored(std::string_view file, image_format format) {
#ifdef _WIN32
  return decode_with_windows(file, format);
#else
  switch (format) {
    case image_format::jpeg: return decode_jpeg(file);
    case image_format::png: return decode_png(file);
    case image_format::webp: return decode_webp(file);
    case image_format::gif: return decode_gif(file);
    default: return decode_bmp(file);
  }
#endif
}

}  // namespace graft::data::detail
