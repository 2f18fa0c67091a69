#pragma once

#include <graft/simd/detail/kernels/float_finish.hpp>
#include <graft/simd/detail/kernels/winograd_line.hpp>
#include <graft/simd/detail/tables/filters.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// The transforms of floats in two dimensions, on vectors of channels.
template <class Set, std::size_t Side>
class winograd {
  using v = lanes<Set>;
  using floats = typename v::floats;
  using along = winograd_line<Set, Side>;
  static constexpr std::size_t span = Side + 2;
  template <std::size_t Count>
  using line = std::array<floats, Count>;

 public:
  static constexpr winograd_transforms described() { return {Side, filters, input, output, along::taps}; }

 private:
  static auto store_points(float* to, std::size_t stride) {
    return [=](std::size_t y, const line<span>& row) {
#pragma GCC unroll 6
      for (std::size_t x = 0; x < span; ++x) row[x].store_unaligned(to + (y * span + x) * stride);
    };
  }

  [[gnu::flatten]] static void filters(const float* from, std::size_t size, float* to) {
    for (std::size_t i = 0; i < size; i += v::width) {
      along::template both_ways<3, span, along::of_filter>(
          [&](std::size_t tap) { return v::load(from + tap * size + i); }, store_points(to + i, size));
    }
  }

  [[gnu::flatten]] static void input(const image_patch<float>& patch, const float* zeros, float* to,
                                     std::size_t stride) {
    const std::size_t channels = patch.channels;
    const auto pixels = along::pixels_of(patch, zeros);
    for (std::size_t c = 0; c < channels; c += v::width) {
      const std::size_t count = std::min(v::width, channels - c);
      along::template both_ways<span, span, along::of_input>(
          [&](std::size_t i) { return ragged<Set>::load(pixels[i] + c, count); },
          store_points(to + c, stride));
    }
  }

  [[gnu::flatten]] static void output(const float* from, std::size_t stride, const epilogue& given,
                                      const patch_outputs& to) {
    region first = to.first;
    const std::size_t lines = to.lines;
    const std::size_t line_rows = to.line_rows;
    const epilogue finish = given;
    for (std::size_t c = 0; c < first.columns; c += v::width) {
      const std::size_t count = std::min(v::width, first.columns - c);
      const auto load = [&](std::size_t i) { return ragged<Set>::load(from + i * stride + c, count); };
      along::template both_ways<span, Side, along::of_products>(load, [&](std::size_t y, line<Side> row) {
        if (y >= lines) return;
        const std::size_t at = first.row + y * line_rows;
        if (first.rows == Side)
          return float_finish<Set>::template store<Side, 1>(row, finish, at, first.column + c, count);
        store_some(row, given, {at, first.column + c, first.rows, count});
      });
    }
    for (std::size_t y = 0; y < lines; ++y, first.row += line_rows) float_finish<Set>::bend(given, first);
  }

  [[gnu::noinline, gnu::flatten]] static void store_some(line<Side> row, const epilogue& finish,
                                                         region place) {
    for (std::size_t x = 0; x < place.rows; ++x) {
      line<1> pixel{row[x]};
      float_finish<Set>::template store<1, 1>(pixel, finish, place.row + x, place.column, place.columns);
    }
  }
};

}  // namespace graft::simd::detail
