#pragma once

#include <graft/core/numeric.hpp>
#include <graft/data/detail/images/stored_image.hpp>

#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::data::detail {

/// Reads no further than the first frame, which is all that an animation gives.
class gif_decoder {
 public:
  explicit gif_decoder(std::string_view file) : unread_{file} {
    int problem = 0;
    gif_ = DGifOpen(&unread_, read_bytes, &problem);
    if (gif_ == nullptr) refuse(problem);
  }
  gif_decoder(const gif_decoder&) = delete;
  gif_decoder& operator=(const gif_decoder&) = delete;
  ~gif_decoder() { DGifCloseFile(gif_, nullptr); }

  image read_pixels() {
    const int surround = find_frame();
    const GifImageDesc& frame = gif_->Image;
    const ColorMapObject* const palette = frame.ColorMap != nullptr ? frame.ColorMap : gif_->SColorMap;
    require(palette != nullptr, "it is damaged: it has no colours");
    constexpr std::size_t most_per_byte = 4096;  // The longest string that a code stands for.
    checked_size({to_size(frame.Height), to_size(frame.Width)}, most_per_byte * unread_.size());
    image found{checked_size({to_size(std::max(gif_->SHeight, frame.Top + frame.Height)),
                              to_size(std::max(gif_->SWidth, frame.Left + frame.Width))}),
                3};

    std::vector<GifPixelType> indices(found.size.pixels(), static_cast<GifPixelType>(surround));
    const auto read_rows = [&](int first, int step) {
      for (int y = first; y < frame.Height; y += step)
        check(DGifGetLine(gif_, &indices[to_size(frame.Top + y) * found.size.width + to_size(frame.Left)],
                          frame.Width));
    };
    if (frame.Interlace) {
      for (const auto& [first, step] : {std::pair{0, 8}, {4, 8}, {2, 4}, {1, 2}}) read_rows(first, step);
    } else {
      read_rows(0, 1);
    }
    for (std::size_t i = 0; i < indices.size(); ++i) {
      const GifColorType colour =
          indices[i] < palette->ColorCount ? palette->Colors[indices[i]] : GifColorType{};
      std::copy_n(std::array{colour.Red, colour.Green, colour.Blue}.begin(), 3, &found.bytes[3 * i]);
    }
    return found;
  }

 private:
  static int read_bytes(GifFileType* gif, GifByteType* into, int wanted) {
    std::string_view& rest = *static_cast<std::string_view*>(gif->UserData);
    const std::size_t count = rest.copy(reinterpret_cast<char*>(into), to_size(wanted));
    rest.remove_prefix(count);
    return static_cast<int>(count);
  }

  [[noreturn]] void refuse(int problem) const {
    require(!unread_.empty(), "the file is truncated");
    const char* const reason = GifErrorString(problem);
    fail("it is damaged: ", reason != nullptr ? reason : "bad data");
  }

  void check(int status) const {
    if (status != GIF_OK) refuse(gif_->Error);
  }

  /// Returns the colour of what the frame does not cover: its transparent one, or else the first.
  int find_frame() {
    GraphicsControlBlock control{};
    for (GifRecordType record{}; check(DGifGetRecordType(gif_, &record)), record != IMAGE_DESC_RECORD_TYPE;) {
      require(record == EXTENSION_RECORD_TYPE, "it is damaged: it has no pixels");
      int code = 0;
      GifByteType* block = nullptr;
      check(DGifGetExtension(gif_, &code, &block));
      if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr)
        DGifExtensionToGCB(block[0], block + 1, &control);
      while (block != nullptr) check(DGifGetExtensionNext(gif_, &block));
    }
    check(DGifGetImageDesc(gif_));
    return std::max(control.TransparentColor, 0);
  }

  std::string_view unread_;
  GifFileType* gif_ = nullptr;
};

inline stored_image decode_gif(std::string_view file) { return {gif_decoder{file}.read_pixels()}; }

}  // namespace graft::data::detail
