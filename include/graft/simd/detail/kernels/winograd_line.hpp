#pragma once

#include <graft/simd/detail/kernels/lanes.hpp>
#include <graft/simd/detail/tables/filters.hpp>

#include <array>
#include <cstddef>
#include <type_traits>

namespace graft::simd::detail {

/// A 3-tap filter and `Side + 2` inputs, as polynomials, are evaluated at 0, ±1, for a side of 4 also at ±2,
/// and at infinity. The products at those points give `Side` outputs. A `Vector` holds floats, or integers
/// that wrap around.
template <class Set, std::size_t Side, class Vector = typename lanes<Set>::floats>
class winograd_line {
  using v = lanes<Set>;
  using floats = typename v::floats;
  static constexpr std::size_t span = Side + 2;

 public:
  template <std::size_t Count>
  using line = std::array<Vector, Count>;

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
      const Vector even_1 = plus(d[4], -4, d[2]);
      const Vector odd_1 = plus(d[3], -4, d[1]);
      const Vector even_2 = d[4] - d[2];
      const Vector odd_2 = d[3] - d[1];
      return {plus(even_2, 4, d[0] - d[2]), even_1 + odd_1,          even_1 - odd_1,
              plus(even_2, 2, odd_2),       plus(even_2, -2, odd_2), plus(d[5] - d[3], -4, odd_2)};
    }
  }

  static line<Side> of_products(const line<span>& m) {
    const Vector even_1 = m[1] + m[2];
    const Vector odd_1 = m[1] - m[2];
    if constexpr (Side == 2) {
      return {m[0] + even_1, odd_1 - m[3]};
    } else {
      const Vector even_2 = m[3] + m[4];
      const Vector odd_2 = m[3] - m[4];
      return {m[0] + even_1 + even_2, plus(odd_1, 2, odd_2), plus(even_1, 4, even_2),
              plus(odd_1, 8, odd_2) + m[5]};
    }
  }

  /// Transforms the square that `load(index)` gives, down the columns and then along the rows, and calls
  /// `store(row, line)` with each row of the result.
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

  /// Row by row. `padding` stands for any pixel outside the image.
  template <class T>
  static std::array<const T*, span * span> pixels_of(const image_patch<T>& patch, const T* padding) {
    std::array<const T*, span * span> pixels;
    for (std::size_t i = 0; i < span; ++i) {
      for (std::size_t j = 0; j < span; ++j) {
        const std::size_t y = patch.top + i;
        const std::size_t x = patch.left + j;
        const bool inside = y < patch.lines && x < patch.pixels;
        pixels[i * span + j] = inside ? patch.image + (y * patch.pixels + x) * patch.channels : padding;
      }
    }
    return pixels;
  }

 private:
  /// a + factor * b, where the factor is a power of two or the negative of one.
  static Vector plus(Vector a, int factor, Vector b) {
    if constexpr (std::is_same_v<Vector, floats>) {
      return v::multiply_add(floats(static_cast<float>(factor)), b, a);
    } else {
      const Vector shifted = b << __builtin_ctz(static_cast<unsigned>(factor));
      return factor < 0 ? a - shifted : a + shifted;
    }
  }
};

}  // namespace graft::simd::detail
