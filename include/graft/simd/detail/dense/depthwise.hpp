#pragma once

#include <graft/simd/detail/dense/depthwise_line.hpp>
#include <graft/simd/detail/dense/shares.hpp>

#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// Weights as words of [taps, channels], and the kernel that goes with them.
struct depthwise_filters {
  const std::uint32_t* weights;
  void (*kernel)(const depthwise_line&);
  std::size_t input_element_size;
};

/// A convolution with one filter for each channel, planned for one shape.
class depthwise_convolution {
 public:
  depthwise_convolution(depthwise_filters filters, const image_window& window, std::size_t threads)
      : filters_{filters},
        window_{window},
        shares_{window.images * window.down.positions, 1, false,
                slowness * window.positions() * window.taps() * window.channels, threads} {}

  void run(const std::byte* input, const epilogue& finish, thread_pool& pool, code_format codes = {}) const {
    const sliding_axis& down = window_.down;
    shares_.for_each(pool, [&](index_range lines, index_range /*panels*/) {
      for (std::size_t line = lines.first; line < lines.last; ++line) {
        const std::size_t y = line % down.positions;
        const index_range taps = taps_inside(y);
        const std::size_t top =
            line / down.positions * down.extent + (taps.size() == 0 ? 0 : line_under(y, taps.first));
        filters_.kernel({input + top * window_.line_size() * filters_.input_element_size, codes,
                         down.dilation * window_.line_size(), taps.size(),
                         filters_.weights + taps.first * window_.across.taps * window_.channels,
                         window_.across, window_.channels, &finish, line * window_.across.positions});
      }
    });
  }

 private:
  static constexpr std::size_t slowness = 4;  ///< Of a multiplication here, against one in a matrix product.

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

  depthwise_filters filters_;
  image_window window_;
  shares shares_;
};

}  // namespace graft::simd::detail
