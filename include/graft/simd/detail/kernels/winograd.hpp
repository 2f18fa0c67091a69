#pragma once

#include <graft/simd/detail/kernels/float_finish.hpp>
#include <graft/simd/detail/tables/filters.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// A 3-tap filter and `Side + 2` inputs, as polynomials, are evaluated at 0, ±1, for a side of 4 also at ±2,
/// and at infinity. The products at those points give `Side` outputs.
template <class Set, std::size_t Side>
class winograd_line {
  using v = lanes<Set>;
  using floats = typename v::floats;
  static constexpr std::size_t span = Side + 2;

 public:
  template <std::size_t Count>
  using line = std::array<floats, Count>;

  static constexpr tap_shares taps = Side == 2 ? tap_shares{{{1}, {0, 1, -1}, {0, 0, 0, 1}}}
                                               : tap_shares{{{4}, {0, -3, 3}, {0, 0, 0, 0, 0, 1}}};

  static line<span> of_filter(const line<3>& g) {
    const floats ends = g[0] + g[2];
    if constexpr (Side == 2) {
      return {g[0], (ends + g[1]) * floats(0.5F), (ends - g[1]) * floats(0.5F), g[2]};
    } else {
      const floats even = plus(g[0], 4, g[2]);
      return {g[0] * floats(0.25F),
              (ends + g[1]) * floats(-1.0F / 6),
              (ends - g[1]) * floats(-1.0F / 6),
              plus(even, 2, g[1]) * floats(1.0F / 24),
              plus(even, -2, g[1]) * floats(1.0F / 24),
              g[2]};
    }
  }

  static line<span> of_input(const line<span>& d) {
    if constexpr (Side == 2) {
      return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
    } else {
      const floats even_1 = plus(d[4], -4, d[2]);
      const floats odd_1 = plus(d[3], -4, d[1]);
      const floats even_2 = d[4] - d[2];
      const floats odd_2 = d[3] - d[1];
      return {plus(even_2, 4, d[0] - d[2]), even_1 + odd_1,          even_1 - odd_1,
              plus(even_2, 2, odd_2),       plus(even_2, -2, odd_2), plus(d[5] - d[3], -4, odd_2)};
    }
  }

  static line<Side> of_products(const line<span>& m) {
    const floats even_1 = m[1] + m[2];
    const floats odd_1 = m[1] - m[2];
    if constexpr (Side == 2) {
      return {m[0] + even_1, odd_1 - m[3]};
    } else {
      const floats even_2 = m[3] + m[4];
      const floats odd_2 = m[3] - m[4];
      return {m[0] + even_1 + even_2, plus(odd_1, 2, odd_2), plus(even_1, 4, even_2),
              plus(odd_1, 8, odd_2) + m[5]};
    }
  }

 private:
  /// a + factor * b
  static floats plus(floats a, float factor, floats b) { return v::multiply_add(floats(factor), b, a); }
};

/// In two dimensions each transform runs down the columns and then along the rows, on vectors of channels.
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
  /// Transforms the square that `load(index)` gives, and calls `store(row, line)` with each row of the
  /// result.
  template <std::size_t From, std::size_t To, auto Transform>
  static void both_ways(auto load, auto store) {
    std::array<line<From>, To> half;
#pragma GCC unroll 6
    for (std::size_t x = 0; x < From; ++x) {
      line<From> column;
#pragma GCC unroll 6
      for (std::size_t y = 0; y < From; ++y) column[y] = load(y * From + x);
      const line<To> done = Transform(column);
#pragma GCC unroll 6
      for (std::size_t y = 0; y < To; ++y) half[y][x] = done[y];
    }
#pragma GCC unroll 6
    for (std::size_t y = 0; y < To; ++y) store(y, Transform(half[y]));
  }

  static auto store_points(float* to, std::size_t stride) {
    return [=](std::size_t y, const line<span>& row) {
#pragma GCC unroll 6
      for (std::size_t x = 0; x < span; ++x) row[x].store_unaligned(to + (y * span + x) * stride);
    };
  }

  [[gnu::flatten]] static void filters(const float* from, std::size_t size, float* to) {
    for (std::size_t i = 0; i < size; i += v::width) {
      both_ways<3, span, along::of_filter>([&](std::size_t tap) { return v::load(from + tap * size + i); },
                                           store_points(to + i, size));
    }
  }

  [[gnu::flatten]] static void input(const image_patch& patch, const float* zeros, float* to,
                                     std::size_t stride) {
    const std::size_t channels = patch.channels;
    std::array<const float*, span * span> pixels;
    for (std::size_t i = 0; i < span; ++i) {
      for (std::size_t j = 0; j < span; ++j) {
        const std::size_t y = patch.top + i;
        const std::size_t x = patch.left + j;
        const bool inside = y < patch.lines && x < patch.pixels;
        pixels[i * span + j] = inside ? patch.image + (y * patch.pixels + x) * channels : zeros;
      }
    }
    for (std::size_t c = 0; c < channels; c += v::width) {
      const std::size_t count = std::min(v::width, channels - c);
      both_ways<span, span, along::of_input>(
          [&](std::size_t i) { return ragged<Set>::load(pixels[i] + c, count); },
          store_points(to + c, stride));
    }
  }

  [[gnu::flatten]] static void output(const float* from, std::size_t stride, const epilogue& given,
                                      region first, std::size_t lines, std::size_t line_rows) {
    const epilogue finish = given;
    for (std::size_t c = 0; c < first.columns; c += v::width) {
      const std::size_t count = std::min(v::width, first.columns - c);
      const auto load = [&](std::size_t i) { return ragged<Set>::load(from + i * stride + c, count); };
      both_ways<span, Side, along::of_products>(load, [&](std::size_t y, line<Side> row) {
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
