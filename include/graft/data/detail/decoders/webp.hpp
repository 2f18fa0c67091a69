#pragma once

#include <graft/data/detail/decoders/exif.hpp>
#include <graft/data/detail/images/stored_image.hpp>

#include <webp/demux.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace graft::data::detail {

inline std::string_view webp_chunk(const WebPDemuxer* container, const char* name) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(container, name, 1, &found) == 0) return {};
  const std::string_view contents{reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size};
  WebPDemuxReleaseChunkIterator(&found);
  return contents;
}

/// The decoder of animations takes a still picture as one frame.
inline stored_image decode_webp(std::string_view file) {
  const WebPData data{reinterpret_cast<const std::uint8_t*>(file.data()), file.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> container{WebPDemux(&data), WebPDemuxDelete};
  require(container != nullptr, "the file is truncated or damaged");
  const image_size size = checked_size({WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_HEIGHT),
                                        WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_WIDTH)});
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder{
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete};
  std::uint8_t* rgba = nullptr;
  int timestamp = 0;
  require(decoder != nullptr && WebPAnimDecoderGetNext(decoder.get(), &rgba, &timestamp) != 0,
          "it is damaged");

  stored_image found{{size, 3},
                     exif_orientation(webp_chunk(container.get(), "EXIF")),
                     std::string{webp_chunk(container.get(), "XMP ")}};
  for (std::size_t i = 0; i < size.pixels(); ++i) std::copy_n(rgba + 4 * i, 3, &found.pixels.bytes[3 * i]);
  return found;
}

}  // namespace graft::data::detail
