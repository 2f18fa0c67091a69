#pragma once

#include <graft/simd/dense/image_window.hpp>
#include <graft/simd/dense/packing.hpp>
#include <graft/simd/dense/shares.hpp>
#include <graft/simd/tables/filters.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/kernels/filters.hpp>
#endif

#include <algorithm>
#include <cstddef>

namespace graft::simd::detail {

/// A convolution with one filter for each channel, planned for one shape. Its weights are [taps, channels].
class depthwise_convolution {
 public:
  /// Up to this many products of codes add up exactly in a float.
  static constexpr std::size_t most_exact_taps = 256;

  depthwise_convolution(const float* weights, const image_window& window, std::size_t threads)
      : weights_{weights},
        window_{window},
        shares_{window.images * window.down.positions, 1, false,
                4 * window.positions() * window.taps() * window.channels, threads} {}

  void run(const float* input, const epilogue& finish, thread_pool& pool) const {
    for_each_image(pool, [&](std::size_t image, index_range lines) {
      for (std::size_t y = lines.first; y < lines.last; ++y) {
        filter(input + image * window_.down.extent * window_.line_size(), window_.down.extent, y, finish,
               first_row(image, y));
      }
    });
  }

  /// For each thread, to run on codes.
  [[nodiscard]] std::size_t scratch_size() const {
    return (kept_lines() * window_.line_size() + sums_size()) * sizeof(float) + cache_line_size;
  }

  /// Turns each line of codes into floats once, and keeps it while the window passes over it.
  void run(const std::byte* input, code_format codes, const epilogue& finish, workers on) const {
    const auto& kernels = active<integer_dense_kernels>();
    const std::size_t line_size = window_.line_size();
    for_each_image(*on.pool, [&](std::size_t image, index_range lines) {
      auto* kept = reinterpret_cast<float*>(on.scratch());
      float* sums = kept + kept_lines() * line_size;
      std::size_t converted = 0;
      for (std::size_t y = lines.first; y < lines.last; ++y) {
        const index_range taps = taps_inside(y);
        const std::size_t top = std::max(y * window_.down.stride, window_.down.before) - window_.down.before;
        const std::size_t bottom = taps.size() == 0 ? 0 : line_under(y, taps.last - 1) + 1;
        for (converted = std::max(converted, top); converted < bottom; ++converted) {
          kernels.centre(input + (image * window_.down.extent + converted) * line_size, line_size, codes,
                         sizeof(float),
                         reinterpret_cast<std::byte*>(kept + converted % kept_lines() * line_size));
        }
        filter(kept, kept_lines(), y, {sums, window_.channels}, 0);
        kernels.requantize(sums, finish,
                           {first_row(image, y), 0, window_.across.positions, window_.channels});
      }
    });
  }

 private:
  [[nodiscard]] std::size_t kept_lines() const {
    return std::min(window_.down.reach(1), window_.down.extent);
  }
  [[nodiscard]] std::size_t sums_size() const { return window_.across.positions * window_.channels; }
  [[nodiscard]] std::size_t first_row(std::size_t image, std::size_t y) const {
    return (image * window_.down.positions + y) * window_.across.positions;
  }

  /// Wraps around in the padding above the image.
  [[nodiscard]] std::size_t line_under(std::size_t y, std::size_t tap) const {
    return y * window_.down.stride + tap * window_.down.dilation - window_.down.before;
  }

  [[nodiscard]] index_range taps_inside(std::size_t y) const {
    index_range taps{0, window_.down.taps};
    while (taps.size() > 0 && line_under(y, taps.first) >= window_.down.extent) ++taps.first;
    while (taps.size() > 0 && line_under(y, taps.last - 1) >= window_.down.extent) --taps.last;
    return taps;
  }

  void for_each_image(thread_pool& pool,
                      function_ref<void(std::size_t image, index_range lines)> work) const {
    shares_.for_each(pool, [&](index_range lines, index_range /*panels*/) {
      lines.for_each_period(window_.down.positions, work);
    });
  }

  /// Line i of the image is line i % `count` of `lines`.
  void filter(const float* lines, std::size_t count, std::size_t y, const epilogue& finish,
              std::size_t row) const {
    const index_range taps = taps_inside(y);
    const std::size_t size = window_.line_size();
    active<filter_kernels>().depthwise({lines, count * size,
                                        taps.size() == 0 ? 0 : line_under(y, taps.first) % count * size,
                                        window_.down.dilation * size, taps.size(),
                                        weights_ + taps.first * window_.across.taps * window_.channels,
                                        window_.across, window_.channels, &finish, row});
  }

  const float* weights_;
  image_window window_;
  shares shares_;
};

}  // namespace graft::simd::detail
