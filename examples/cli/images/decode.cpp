#include "decode.hpp"

#include <graft/core/error.hpp>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "formats.hpp"
#include "orientation.hpp"

namespace graft::cli {
namespace {

/// Serves stb_image's allocations on this thread while it lives. So a damaged file cannot make the decoder
/// read stale memory or take far more than its picture needs, and an error can be thrown through it.
class decoder_heap {
 public:
  static inline thread_local decoder_heap* current = nullptr;

  explicit decoder_heap(std::size_t largest_block) : largest_block_{largest_block} { current = this; }
  decoder_heap(const decoder_heap&) = delete;
  decoder_heap& operator=(const decoder_heap&) = delete;
  ~decoder_heap() { current = nullptr; }

  /// As `realloc`, but new bytes are zero.
  void* resize(void* start, std::size_t size) {
    require(size <= largest_block_, "it is damaged: it holds more data than its pixels take");
    std::vector<std::uint8_t> block = release(start);
    block.resize(std::max<std::size_t>(size, 1));
    void* const moved = block.data();
    blocks_.emplace(moved, std::move(block));
    return moved;
  }

  std::vector<std::uint8_t> release(void* start) {
    auto found = blocks_.extract(start);
    return found ? std::move(found.mapped()) : std::vector<std::uint8_t>{};
  }

 private:
  std::size_t largest_block_;
  std::unordered_map<void*, std::vector<std::uint8_t>> blocks_;
};

}  // namespace
}  // namespace graft::cli

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_ASSERT(condition) graft::require(condition, "it is damaged")
#define STBI_MALLOC(size) graft::cli::decoder_heap::current->resize(nullptr, size)
#define STBI_REALLOC(start, size) graft::cli::decoder_heap::current->resize(start, size)
#define STBI_FREE(start) graft::cli::decoder_heap::current->release(start)
#if __has_include(<stb_image.h>)
#include <stb_image.h>
#else
#include <stb/stb_image.h>
#endif

namespace graft::cli {
namespace {

/// Each is given the unread rest of the file. Reading from memory, stb_image would take zeros past the end.
constexpr stbi_io_callbacks strict_reading{
    .read =
        [](void* unread, char* into, int wanted) {
          std::string_view& rest = *static_cast<std::string_view*>(unread);
          require(!rest.empty(), "the file is truncated");
          const std::size_t count = rest.copy(into, static_cast<std::size_t>(wanted));
          rest.remove_prefix(count);
          return static_cast<int>(count);
        },
    .skip =
        [](void* unread, int count) {
          std::string_view& rest = *static_cast<std::string_view*>(unread);
          rest.remove_prefix(std::min(rest.size(), static_cast<std::size_t>(count)));
        },
    .eof = [](void* unread) { return static_cast<std::string_view*>(unread)->empty() ? 1 : 0; },
};

}  // namespace

image decode_image(std::string_view file) {
  constexpr int rgb = 3;
  const image_survey survey = survey_image(file);

  // A pixel has at most 8 bytes, and stb_image doubles a buffer when it outgrows it.
  decoder_heap heap{32 * survey.size.pixels() + 2 * file.size() + (std::size_t{4} << 20U)};
  int width = 0;
  int height = 0;
  void* const pixels = stbi_load_from_callbacks(&strict_reading, &file, &width, &height, nullptr, rgb);
  const char* const reason = stbi_failure_reason();
  require(pixels != nullptr,
          "it is damaged or of an unsupported kind: ", reason != nullptr ? reason : "bad data");
  image stored{
      {static_cast<std::size_t>(height), static_cast<std::size_t>(width)}, rgb, heap.release(pixels)};
  stored.bytes.resize(stored.size.pixels() * rgb);
  return upright(std::move(stored), survey.exif);
}

}  // namespace graft::cli
