#pragma once

#include <graft/simd/kernels/float_finish.hpp>
#include <graft/simd/tables/filters.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// A vector holds neighbouring channels, and several pixels share each load of the weights. Taps in the
/// padding are left out, so the image is read where it lies.
template <class Set>
class depthwise_filter {
  using v = lanes<Set>;
  using floats = typename v::floats;

 public:
  [[gnu::flatten]] static void run(const depthwise_line& line) {
    const sliding_axis& a = line.across;
    const std::size_t span = (a.taps - 1) * a.dilation + 1;
    const std::size_t end = a.before + a.extent;
    const std::size_t inner_end = end < span ? 0 : std::min(a.positions, (end - span) / a.stride + 1);
    for (std::size_t x = 0; x < a.positions;) {
      const std::size_t start = x * a.stride;
      const std::size_t inner = start >= a.before && x < inner_end ? inner_end - x : 0;
      if (inner >= 2) {
        x += inner >= 8   ? pixels<8>(line, x, 0, a.taps)
             : inner >= 4 ? pixels<4>(line, x, 0, a.taps)
                          : pixels<2>(line, x, 0, a.taps);
        continue;
      }
      std::size_t first = 0;
      std::size_t last = a.taps;
      while (first < last && start + first * a.dilation < a.before) ++first;
      while (first < last && start + (last - 1) * a.dilation >= end) --last;
      x += pixels<1>(line, x, first, last);
    }
    float_finish<Set>::bend(*line.finish, {line.row, 0, a.positions, line.channels});
  }

 private:
  /// Sums the taps from `first` to `last` for `Pixels` pixels, and returns that number.
  template <std::size_t Pixels>
  [[gnu::noinline, gnu::flatten]] static std::size_t pixels(const depthwise_line& given, std::size_t x,
                                                            std::size_t first, std::size_t last) {
    const depthwise_line line = given;  // Copies, since a vector store may alias anything.
    const epilogue finish = *line.finish;
    const sliding_axis& a = line.across;
    const std::size_t pixel_step = a.stride * line.channels;
    const std::size_t tap_step = a.dilation * line.channels;
    const std::size_t corner = (x * a.stride + first * a.dilation - a.before) * line.channels;

    const auto channels = [&](std::size_t c, std::size_t count) {
      std::array<floats, Pixels> sums;
      for_each_vector<Set, Pixels, 1>(0, [&](auto t, auto... /*place*/) { sums[t] = floats(0.0F); });
      for (std::size_t y = 0, start = line.first_line; y < line.lines; ++y, start += line.line_step) {
        if (start >= line.input_size) start -= line.input_size;
        std::size_t input = start + corner + c;
        std::size_t weights = (y * a.taps + first) * line.channels + c;
        for (std::size_t tap = first; tap < last; ++tap, input += tap_step, weights += line.channels) {
          const floats weight = ragged<Set>::load(line.weights + weights, count);
          const float* from = line.input + input;
          for_each_vector<Set, Pixels, 1>(0, [&](auto t, auto... /*place*/) {
            sums[t] = v::multiply_add(ragged<Set>::load(from + t * pixel_step, count), weight, sums[t]);
          });
        }
      }
      float_finish<Set>::template store<Pixels, 1>(sums, finish, line.row + x, c, count);
    };
    std::size_t c = 0;
    for (; c + v::width <= line.channels; c += v::width) channels(c, v::width);
    if (c < line.channels) channels(c, line.channels - c);
    return Pixels;
  }
};

}  // namespace graft::simd::detail
