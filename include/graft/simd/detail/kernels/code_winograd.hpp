#pragma once

#include <graft/simd/detail/kernels/integer_words.hpp>
#include <graft/simd/detail/kernels/winograd_line.hpp>
#include <graft/simd/detail/tables/integer_dense.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace graft::simd::detail {

/// F(4 x 4, 3 x 3) in whole numbers. The filters are scaled by 24 along each axis, which clears the
/// fractions. Inputs then reach 100 · 255 and filters 144 · 128, so both fit 16 bits. All later sums may wrap
/// around: they leave 576 = 9 · 64 times the result, modulo 2³², and 9 has an inverse.
template <class Set>
class code_winograd_transforms {
  using v = lanes<Set>;
  using words = integer_words<Set, 2>;
  static constexpr std::size_t side = code_transforms::side;
  static constexpr std::size_t span = side + 2;
  static constexpr std::size_t half_lanes = 2 * v::width;

  using halves = typename builtin_vector<std::uint16_t, half_lanes>::type;
  using wholes = typename builtin_vector<std::uint32_t, v::width>::type;
  using narrow = winograd_line<Set, side, halves>;
  using wide = winograd_line<Set, side, wholes>;

 public:
  static constexpr code_transforms described() { return {filters, input, output}; }

 private:
  /// The last point is left a quarter of its size, so that it fits.
  static std::array<halves, span> of_filter(const std::array<halves, 3>& g) {
    const halves ends = -(g[0] + g[2]);
    const halves even = g[0] + g[2] * 4;
    return {g[0] * 6, (ends - g[1]) * 4, (ends + g[1]) * 4, even + g[1] * 2, even - g[1] * 2, g[2] * 6};
  }

  static std::array<wholes, side> of_products(std::array<wholes, span> m) {
    m[span - 1] *= 4;
    return wide::of_products(m);
  }

  template <class Byte>
  static halves widened(const std::byte* from) {
    typename builtin_vector<Byte, half_lanes>::type bytes;
    std::memcpy(&bytes, from, sizeof bytes);
#if defined(__AVX2__)  // g++ 12 would widen each half by itself.
    if constexpr (v::width == 8) {
      const auto all = __builtin_bit_cast(__m128i, bytes);
      return __builtin_bit_cast(
          halves, std::is_signed_v<Byte> ? _mm256_cvtepi8_epi16(all) : _mm256_cvtepu8_epi16(all));
    }
#endif
    return __builtin_convertvector(bytes, halves);
  }

  static void store_row(const std::array<halves, span>& row, std::byte* to, std::size_t stride) {
    for_each_vector_at<Set, span, 1>(to, stride * word_size, 0, [&](auto x, std::byte* at, auto /*count*/) {
      const halves point = row[x];
      std::memcpy(at, &point, sizeof point);
    });
  }

  [[gnu::flatten]] static void filters(std::span<const std::byte> panel, void* points, std::size_t stride) {
    auto* to = static_cast<std::byte*>(points);
    for (std::size_t i = 0; i < panel.size(); i += 9 * half_lanes, to += sizeof(halves)) {
      narrow::template both_ways<3, span, of_filter>(
          [&](std::size_t tap) { return widened<std::int8_t>(panel.data() + i + tap * half_lanes); },
          [&](std::size_t y, const auto& row) {
            store_row(row, to + y * span * stride * word_size, stride);
          });
    }
  }

  [[gnu::flatten]] static void input(const image_patch<std::byte>& patch, code_format codes,
                                     const std::byte* padding, void* points, std::size_t stride) {
    const auto pixels = narrow::pixels_of(patch, padding);
    const std::size_t channels = patch.channels;
    const auto flip = static_cast<std::uint16_t>(codes.is_signed ? 128 : 0);
    // A constant image has only the point (1, 1), so that is all that the zero point moves.
    const auto zero = static_cast<std::uint16_t>(36 * (codes.zero + flip));
    for (std::size_t next = 0; next < channels; next += half_lanes) {
      const std::size_t c = std::min(next, channels - half_lanes);  // The last vector may overlap.
      std::byte* to = static_cast<std::byte*>(points) + c * sizeof(std::uint16_t);
      narrow::template both_ways<span, span, narrow::of_input>(
          [&](std::size_t i) { return widened<std::uint8_t>(pixels[i] + c) ^ flip; },
          [&](std::size_t y, auto row) {
            if (y == 1) row[1] -= zero;
            store_row(row, to + y * span * stride * word_size, stride);
          });
    }
  }

  [[gnu::flatten]] static void output(const void* points, std::size_t stride, const epilogue& finish,
                                      const patch_outputs& to) {
    constexpr std::uint32_t ninth = 0x38e38e39;
    static_assert(9 * ninth == 1);
    const region first = to.first;
    for (std::size_t c = 0; c < first.columns; c += v::width) {
      const std::size_t count = std::min(v::width, first.columns - c);
      const auto load = [&](std::size_t i) {
        return __builtin_bit_cast(
            wholes, words::load(static_cast<const std::byte*>(points) + (i * stride + c) * word_size));
      };
      wide::template both_ways<span, side, of_products>(load, [&](std::size_t y, const auto& row) {
        if (y >= to.lines) return;
        std::array<typename words::vector, side> sums;
        for_each_vector<Set, side, 1>(0, [&](auto x, auto... /*place*/) {
          sums[x] = __builtin_bit_cast(typename words::vector, row[x] * ninth) >> 6;
        });
        const std::size_t at = first.row + y * to.line_rows;
        if (first.rows == side)
          return words::template finish<side, 1>(sums, finish, at, first.column + c, count);
        words::template store_any<side, 1>(sums, finish, {at, first.column + c, first.rows, count});
      });
    }
  }
};

}  // namespace graft::simd::detail
