#pragma once

#include <graft/core/numeric.hpp>
#include <graft/data/detail/images/stored_image.hpp>

#include <dlfcn.h>
#include <gdk-pixbuf/gdk-pixbuf.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>

namespace graft::data::detail {

/// BMP has no library of its own. This one brings all of GLib along, so it is loaded with the first such file
/// and not at the start of every program.
class pixbuf_library {
  template <class Function>
  Function* find(const char* name) const {
    void* const found = handle_ != nullptr ? ::dlsym(handle_, name) : nullptr;
    if (found == nullptr) fail("reading BMP needs GdkPixbuf: ", ::dlerror());
    return reinterpret_cast<Function*>(found);
  }

  void* handle_ = ::dlopen("libgdk_pixbuf-2.0.so.0", RTLD_LAZY | RTLD_LOCAL);

 public:
#define GRAFT_IMPORT(name) decltype(::name)* const name = find<decltype(::name)>(#name)
  GRAFT_IMPORT(g_error_free);
  GRAFT_IMPORT(g_object_unref);
  GRAFT_IMPORT(g_signal_connect_data);
  GRAFT_IMPORT(gdk_pixbuf_get_n_channels);
  GRAFT_IMPORT(gdk_pixbuf_get_pixels);
  GRAFT_IMPORT(gdk_pixbuf_get_rowstride);
  GRAFT_IMPORT(gdk_pixbuf_loader_close);
  GRAFT_IMPORT(gdk_pixbuf_loader_get_pixbuf);
  GRAFT_IMPORT(gdk_pixbuf_loader_new_with_type);
  GRAFT_IMPORT(gdk_pixbuf_loader_set_size);
  GRAFT_IMPORT(gdk_pixbuf_loader_write);
#undef GRAFT_IMPORT
};

inline const pixbuf_library& gdk() {
  static const pixbuf_library library;
  return library;
}

class bmp_decoder {
 public:
  explicit bmp_decoder(std::string_view file) : file_{file} {
    loader_ = gdk().gdk_pixbuf_loader_new_with_type("bmp", &problem_);
    if (loader_ == nullptr) fail("reading BMP needs GdkPixbuf: ", take_problem());
    gdk().g_signal_connect_data(loader_, "size-prepared", G_CALLBACK(note_size), this, nullptr, {});
    gdk().g_signal_connect_data(loader_, "area-updated", G_CALLBACK(note_rows), this, nullptr, {});
  }
  bmp_decoder(const bmp_decoder&) = delete;
  bmp_decoder& operator=(const bmp_decoder&) = delete;
  ~bmp_decoder() {
    gdk().gdk_pixbuf_loader_close(loader_, nullptr);
    gdk().g_object_unref(loader_);
  }

  image read_pixels() {
    feed(file_);
    // The loader takes a file that ends early without a word. It shows that by making pixels of more bytes.
    has_drawn_ = false;
    const GdkPixbuf* const pixbuf = gdk().gdk_pixbuf_loader_get_pixbuf(loader_);
    if (pixbuf != nullptr) feed(std::string(4 * size_.width + 512, '\0'));
    require(pixbuf != nullptr && !has_drawn_, "the file is truncated");

    image found{size_, 3};
    const std::uint8_t* const pixels = gdk().gdk_pixbuf_get_pixels(pixbuf);
    const std::size_t stride = to_size(gdk().gdk_pixbuf_get_rowstride(pixbuf));
    const std::size_t channels = to_size(gdk().gdk_pixbuf_get_n_channels(pixbuf));
    for (std::size_t y = 0; y < size_.height; ++y) {
      for (std::size_t x = 0; x < size_.width; ++x)
        std::copy_n(pixels + y * stride + x * channels, 3, &found.bytes[3 * (y * size_.width + x)]);
    }
    return found;
  }

 private:
  /// No exception may pass through GLib. A size of 0 stops the loader instead.
  static void note_size(GdkPixbufLoader* loader, int width, int height, bmp_decoder* self) {
    constexpr std::size_t most_per_byte = 128;  // A run of 255 pixels takes two.
    try {
      self->size_ = checked_size({to_size(height), to_size(width)}, most_per_byte * self->file_.size());
    } catch (...) {
      self->refusal_ = std::current_exception();
      gdk().gdk_pixbuf_loader_set_size(loader, 0, 0);
    }
  }

  static void note_rows(GdkPixbufLoader* /*loader*/, int /*x*/, int /*y*/, int /*width*/, int height,
                        bmp_decoder* self) {
    self->has_drawn_ = self->has_drawn_ || height > 0;
  }

  std::string take_problem() {
    if (problem_ == nullptr) return "bad data";
    std::string reason = problem_->message;
    gdk().g_error_free(problem_);
    problem_ = nullptr;
    return reason;
  }

  void feed(std::string_view bytes) {
    const bool taken = gdk().gdk_pixbuf_loader_write(loader_, reinterpret_cast<const guchar*>(bytes.data()),
                                                     bytes.size(), &problem_) != 0;
    const std::string reason = take_problem();
    if (refusal_) std::rethrow_exception(refusal_);
    require(taken, "it is damaged or of an unsupported kind: ", reason);
  }

  std::string_view file_;
  GError* problem_ = nullptr;
  GdkPixbufLoader* loader_ = nullptr;
  image_size size_;
  std::exception_ptr refusal_;
  bool has_drawn_ = false;
};

inline stored_image decode_bmp(std::string_view file) { return {bmp_decoder{file}.read_pixels()}; }

}  // namespace graft::data::detail
