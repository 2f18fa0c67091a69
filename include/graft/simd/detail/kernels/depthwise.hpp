#pragma once

#include <graft/simd/detail/dense/depthwise_line.hpp>
#include <graft/simd/detail/kernels/blocks.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// A vector holds neighbouring channels, and several pixels share each load of the weights. Taps in the
/// padding are left out, so the image is read where it lies.
template <class Set, class Words>
class depthwise_filter {
  using vector = typename Words::vector;
  using reader = typename Words::reader;
  using element = typename reader::element;
  static constexpr std::size_t run_length = 7;

 public:
  [[gnu::flatten]] static void run(const depthwise_line& line) {
    if (suits<3, 1>(line.across)) return in_runs<3, 1>(line);
    if (suits<3, 2>(line.across)) return in_runs<3, 2>(line);
    if (suits<5, 1>(line.across)) return in_runs<5, 1>(line);
    if (suits<5, 2>(line.across)) return in_runs<5, 2>(line);
    if (suits<5, 1, 2>(line.across)) return in_runs<5, 1, 2>(line);
    if (suits<7, 1>(line.across)) return in_runs<7, 1>(line);
    any_taps(line);
  }

 private:
  /// Starts to fetch the next line's part of the input and the output, a vector's worth for each vector of
  /// work. The processor does not foresee them, since a run is not visited in order. Codes are few enough to
  /// be at hand.
  template <std::size_t Pixels, std::size_t Stride>
  [[gnu::always_inline]] static void fetch_next_line(const depthwise_line& line, std::size_t x,
                                                     std::size_t channel) {
    if constexpr (sizeof(element) == sizeof(float) && Stride > 0) {
      constexpr std::size_t size = Pixels * lanes<Set>::width * sizeof(float);
      const std::size_t done = x * line.channels + channel * Pixels;
      fetch_range<Set, size>(line.finish->output,
                             ((line.row + line.across.positions) * line.channels + done) * sizeof(float));
      fetch_range<Set, Stride * Stride * size>(
          line.input, (line.lines * line.line_step + Stride * Stride * done) * sizeof(float));
    }
  }

  /// For each vector of channels, finishes the sums that `add(sums, input, weights, lanes)` adds each line
  /// to.
  template <std::size_t Pixels, std::size_t Stride = 0>
  static void sum_pixels(const depthwise_line& line, std::size_t x, auto add) {
    for_each_piece<Set>(line.channels, [&](std::size_t channel, std::size_t count) {
      fetch_next_line<Pixels, Stride>(line, x, channel);
      std::array<vector, Pixels> sums;
      for_each_vector<Set, Pixels, 1>(0, [&](auto t, auto... /*place*/) { sums[t] = Words::zero(); });
      const element* input = reinterpret_cast<const element*>(line.input) + channel;
      for (std::size_t y = 0; y < line.lines; ++y)
        add(sums, input + y * line.line_step, line.weights + y * line.across.taps * line.channels + channel,
            count);
      Words::template finish<Pixels, 1>(sums, *line.finish, line.row + x, channel, count);
    });
  }

  template <std::size_t Taps, std::size_t Stride, std::size_t Dilation = 1>
  static bool suits(const sliding_axis& a) {
    constexpr std::size_t margin = Taps / 2 * Dilation;
    return a.taps == Taps && a.stride == Stride && a.dilation == Dilation && a.positions >= run_length &&
           a.before <= margin && a.reach(a.positions) <= a.before + a.extent + margin;
  }

  /// Loads each input of a run of pixels once. Only those within half a filter of its ends can be padding.
  /// The last run overlaps the one before, so that all have one length.
  template <std::size_t Taps, std::size_t Stride, std::size_t Dilation = 1>
  [[gnu::noinline, gnu::flatten]] static void in_runs(const depthwise_line& given) {
    constexpr std::size_t margin = Taps / 2 * Dilation;
    constexpr std::size_t inner = (run_length - 1) * Stride + 1;
    const depthwise_line line = given;  // A copy, since a vector store may alias anything.
    const reader image{line.codes};
    const std::size_t channels = line.channels;
    for (std::size_t done = 0; done < line.across.positions; done += run_length) {
      const std::size_t x = std::min(done, line.across.positions - run_length);
      const std::size_t first_inner = x * Stride + margin - line.across.before;
      sum_pixels<run_length, Stride>(
          line, x, [&](auto& sums, const element* from, auto* filter, std::size_t count) {
            std::array<vector, Taps> weights;
            for_each_vector_at<Set, Taps, 1>(
                filter, channels, count, [&](auto t, auto at, auto n) { weights[t] = Words::load(at, n); });
            const auto spread = [&](std::size_t i, const element* at) {
              const vector input = image.read(at, count);
#pragma GCC unroll 7
              for (std::size_t tap = 0; tap < Taps; ++tap) {
                const std::size_t start = i - tap * Dilation;
                if (i >= tap * Dilation && start % Stride == 0 && start / Stride < run_length)
                  sums[start / Stride] = Words::multiply_add(input, weights[tap], sums[start / Stride]);
              }
            };
            from += first_inner * channels;
#pragma GCC unroll 4
            for (std::size_t i = 0; i < margin; ++i) {
              if (first_inner >= margin - i) spread(i, from - (margin - i) * channels);
            }
            for_each_vector_at<Set, inner, 1>(from, channels, count,
                                              [&](auto t, auto at, auto /*n*/) { spread(margin + t, at); });
#pragma GCC unroll 4
            for (std::size_t i = inner; i < inner + margin; ++i) {
              if (first_inner + i < line.across.extent) spread(margin + i, from + i * channels);
            }
          });
    }
  }

  static void any_taps(const depthwise_line& line) {
    constexpr std::size_t together = 4;
    const sliding_axis& a = line.across;
    const std::size_t end = a.before + a.extent;
    for (std::size_t x = 0; x < a.positions;) {
      const std::size_t start = x * a.stride;
      if (start >= a.before && x + together <= a.positions && start + a.reach(together) <= end) {
        some_taps<together>(line, x, 0, a.taps);
        x += together;
        continue;
      }
      std::size_t first = 0;
      std::size_t last = a.taps;
      while (first < last && start + first * a.dilation < a.before) ++first;
      while (first < last && start + (last - 1) * a.dilation >= end) --last;
      some_taps<1>(line, x++, first, last);
    }
  }

  template <std::size_t Pixels>
  [[gnu::noinline, gnu::flatten]] static void some_taps(const depthwise_line& given, std::size_t x,
                                                        std::size_t first, std::size_t last) {
    const depthwise_line line = given;
    const reader image{line.codes};
    const sliding_axis& a = line.across;
    sum_pixels<Pixels>(line, x, [&](auto& sums, const element* from, auto* filter, std::size_t count) {
      for (std::size_t tap = first; tap < last; ++tap) {
        const vector weight = Words::load(filter + tap * line.channels, count);
        for_each_vector_at<Set, Pixels, 1>(
            from + (x * a.stride + tap * a.dilation - a.before) * line.channels, a.stride * line.channels,
            count, [&](auto t, auto at, auto n) {
              sums[t] = Words::multiply_add(image.read(at, n), weight, sums[t]);
            });
      }
    });
  }
};

}  // namespace graft::simd::detail
