#pragma once

#include <graft/simd/detail/dense/image_window.hpp>
#include <graft/simd/detail/dense/packed_matrix.hpp>
#include <graft/simd/detail/dense/shares.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace graft::simd::detail {

/// A float convolution whose windows lie largely in the padding, as widely dilated ones do on a small image.
/// Each tap is a product of its own, added to just those outputs for which it falls on the image.
class tapwise_convolution {
 public:
  /// Some tap has to reach every output, since that one finishes them.
  static bool suits(const packed_matrix& weights, const image_window& window) {
    constexpr std::size_t least_channels = 32;
    constexpr std::size_t least_pixels = 6;
    if (weights.words().lanes == 1 || weights.shape().groups > 1 ||
        weights.shape().segments != window.taps() || window.channels < least_channels ||
        window.across.positions < least_pixels)
      return false;
    const std::vector<tap> taps = taps_of(window);
    const std::size_t all = window.down.positions * window.across.positions;
    std::size_t work = 0;
    for (const tap& each : taps) work += each.outputs();
    return !taps.empty() && taps.back().outputs() == all && 4 * work <= 3 * all * window.taps();
  }

  tapwise_convolution(const packed_matrix& weights, const image_window& window, std::size_t threads)
      : weights_{&weights},
        window_{window},
        taps_{taps_of(window)},
        shares_{window.images * window.down.positions, weights.panel_count(), true,
                window.positions() * window.channels * weights.columns(), threads} {}

  static std::size_t scratch_size() { return 0; }

  void run(const std::byte* input, const epilogue& finish, workers on) const {
    shares_.for_each(*on.pool, [&](index_range all_lines, index_range panels) {
      all_lines.for_each_period(window_.down.positions, [&](std::size_t image, index_range lines) {
        for (std::size_t i = panels.first; i < panels.last; ++i)
          multiply(input, image, lines, (*weights_)[i], finish);
      });
    });
  }

 private:
  struct tap {
    std::size_t index;
    index_range lines;
    index_range pixels;

    [[nodiscard]] std::size_t outputs() const { return lines.size() * pixels.size(); }
  };

  static index_range positions_on_image(const sliding_axis& axis, std::size_t tap) {
    const auto first_reaching = [&](std::size_t place) {
      return std::min(piece_count(place - std::min(place, tap * axis.dilation), axis.stride), axis.positions);
    };
    return {first_reaching(axis.before), first_reaching(axis.before + axis.extent)};
  }

  /// Those that meet the image, the busiest last.
  static std::vector<tap> taps_of(const image_window& window) {
    std::vector<tap> taps;
    for (std::size_t i = 0; i < window.taps(); ++i) {
      const tap next{i, positions_on_image(window.down, i / window.across.taps),
                     positions_on_image(window.across, i % window.across.taps)};
      if (next.outputs() > 0) taps.push_back(next);
    }
    if (!taps.empty()) std::swap(*std::ranges::max_element(taps, {}, &tap::outputs), taps.back());
    return taps;
  }

  void multiply(const std::byte* input, std::size_t image, index_range lines,
                const packed_matrix::panel& panel, const epilogue& finish) const {
    const sliding_axis& down = window_.down;
    const sliding_axis& across = window_.across;
    const auto row_of = [&](std::size_t line) { return (image * down.positions + line) * across.positions; };
    for (std::size_t row = row_of(lines.first); row < row_of(lines.last); ++row)
      std::fill_n(static_cast<float*>(finish.output) + row * finish.stride + panel.column, panel.columns,
                  0.0F);

    const epilogue unfinished{finish.output, finish.stride};
    const std::size_t pixel_size = window_.channels * sizeof(float);
    for (const tap& each : taps_) {
      const std::size_t x =
          each.pixels.first * across.stride + each.index % across.taps * across.dilation - across.before;
      for (std::size_t line = std::max(lines.first, each.lines.first);
           line < std::min(lines.last, each.lines.last); ++line) {
        const std::size_t y = line * down.stride + each.index / across.taps * down.dilation - down.before;
        weights_->words().multiply(
            {.left = row_source::matrix(input + ((image * down.extent + y) * across.extent + x) * pixel_size,
                                        across.stride * pixel_size, window_.channels),
             .panel = panel.data + each.index * window_.channels * panel.row_size,
             .depth = window_.channels,
             .finish = &each == &taps_.back() ? &finish : &unfinished,
             .place = {row_of(line) + each.pixels.first, panel.column, each.pixels.size(), panel.columns},
             .resumes = true});
      }
    }
  }

  const packed_matrix* weights_;
  image_window window_;
  std::vector<tap> taps_;
  shares shares_;
};

}  // namespace graft::simd::detail
