#pragma once

#include <graft/simd/detail/kernels/blocks.hpp>
#include <graft/simd/detail/kernels/float_finish.hpp>
#include <graft/simd/detail/kernels/ragged.hpp>
#include <graft/simd/detail/tables/weight_only.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace graft::simd::detail {

/// Codes become floats in registers, and the activations stay floats, so the sums are as exact as those of
/// the dequantized weights.
template <class Set, std::size_t Bits>
class code_kernels {
  using v = lanes<Set>;
  using floats = typename v::floats;
  using words = typename builtin_vector<std::uint32_t, v::width>::type;
  using signed_words = typename builtin_vector<std::int32_t, v::width>::type;
  static constexpr std::size_t per_word = 32 / Bits;
  /// In bytes. The processor's own prefetcher stops at each page.
  static constexpr std::size_t look_ahead = 1024;

 public:
  static constexpr code_width described() {
    return {per_word, v::width, multiply<thin_code_product::most_rows>, expand};
  }

 private:
  static words load(const std::uint32_t* from) {
    words loaded;
    std::memcpy(&loaded, from, sizeof loaded);
    return loaded;
  }

  /// Code number `i` of each word.
  static floats code(words packed, std::size_t i) {
#if defined(__AVX512F__)
    if constexpr (v::width == 16 &&
                  Bits == 4) {  // A permutation reads just the lowest four bits of its index.
      const __m512 values = _mm512_setr_ps(0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1);
      return _mm512_maskz_permutexvar_ps(0xffff, __builtin_bit_cast(__m512i, packed >> (Bits * i)), values);
    }
#endif
    const auto on_top = __builtin_bit_cast(signed_words, packed << (32 - Bits * (i + 1)));
    return ragged<Set>::template bits_as<floats>(
        __builtin_convertvector(on_top >> (32 - Bits), typename builtin_vector<float, v::width>::type));
  }

  static floats zero_point(const std::uint32_t* zero_points, std::size_t block) {
    return code(load(zero_points + block / per_word * v::width), block % per_word);
  }

  template <std::size_t Rows>
  [[gnu::flatten]] static void multiply(const thin_code_product& p) {
    if constexpr (Rows > 1) {
      if (p.place.rows < Rows) return multiply<Rows - 1>(p);
    }
    // Enough sums to keep the multipliers busy, and few enough for the registers.
    constexpr std::size_t strips = Rows == 1 ? code_strips::group : Rows * 8 <= v::registers ? 2 : 1;
    const std::size_t end = p.place.column + p.place.columns;
    for (std::size_t column = p.place.column; column < end; column += strips * v::width)
      multiply_strips<Rows, strips>(p, column, end);
    float_finish<Set>::bend(*p.finish, p.place);
  }

  template <std::size_t Rows, std::size_t Strips>
  [[gnu::noinline, gnu::flatten]] static void multiply_strips(const thin_code_product& p, std::size_t column,
                                                              std::size_t end) {
    const code_strips right = p.right;
    const std::size_t row_size = right.depth_words * per_word;
    const std::uint32_t* next = right.data + column / v::width * right.strip_size;
    const float* left = p.left;
    const auto each = [](auto visit) { for_each_vector<Set, Rows, Strips>(0, visit); };
    std::array<floats, Rows * Strips> totals;
    each([&](auto t, auto... /*place*/) { totals[t] = floats(0.0F); });

    const std::uint32_t* zero_points = right.zero_points_at != 0 ? next + right.zero_points_at : nullptr;
    for (std::size_t done = 0, block = 0; done < right.depth_words; done += right.block_words, ++block) {
      const std::uint32_t* scales = next;
      next += v::width;
      std::array<floats, Rows * Strips> sums;
      each([&](auto t, auto... /*place*/) {
        sums[t] = zero_points == nullptr ? floats(0.0F)
                                         : zero_point(zero_points + t % Strips * right.strip_size, block) *
                                               floats(-p.block_sums[block * Rows + t / Strips]);
      });
      for (std::size_t count = std::min(right.block_words, right.depth_words - done); count > 0; --count) {
        add_word<Rows, Strips>(sums, left, row_size, next, right.strip_size);
        next += v::width;
        left += per_word;
      }
      each([&](auto t, auto... /*place*/) {
        const std::uint32_t* scale = scales + t % Strips * right.strip_size;
        v::prefetch(scale, look_ahead);
        totals[t] = v::multiply_add(sums[t], v::load(scale), totals[t]);
      });
    }

#pragma GCC unroll 4
    for (std::size_t s = 0; s < Strips; ++s, column += v::width) {
      if (column >= end) break;
      std::array<floats, Rows> strip;
#pragma GCC unroll 4
      for (std::size_t row = 0; row < Rows; ++row) strip[row] = totals[row * Strips + s];
      float_finish<Set>::template store<Rows, 1>(strip, *p.finish, p.place.row, column,
                                                 std::min(v::width, end - column));
    }
  }

  template <std::size_t Rows, std::size_t Strips>
  static void add_word(std::array<floats, Rows * Strips>& sums, const float* left, std::size_t row_size,
                       const std::uint32_t* right, std::size_t strip_size) {
    std::array<words, Strips> packed;
#pragma GCC unroll 4
    for (std::size_t s = 0; s < Strips; ++s) {
      packed[s] = load(right + s * strip_size);
      v::prefetch(right + s * strip_size, look_ahead);
    }
#pragma GCC unroll 8
    for (std::size_t i = 0; i < per_word; ++i) {
#pragma GCC unroll 4
      for (std::size_t s = 0; s < Strips; ++s) {
        const floats weights = code(packed[s], i);
#pragma GCC unroll 4
        for (std::size_t row = 0; row < Rows; ++row)
          sums[row * Strips + s] =
              v::multiply_add(floats(left[row * row_size + i]), weights, sums[row * Strips + s]);
      }
    }
  }

  [[gnu::flatten]] static void expand(const code_slice& given, float* panel) {
    const code_slice from = given;
    const std::size_t block_words = from.matrix.block_words;
    const std::size_t width = from.strips * v::width;
    const std::size_t end = from.first_word + from.words;
    for (std::size_t s = 0; s < from.strips; ++s) {
      const std::uint32_t* strip = from.matrix.data + (from.first_strip + s) * from.matrix.strip_size;
      float* to = panel + s * v::width;
      for (std::size_t word = from.first_word, block = word / block_words; word < end; ++block) {
        const floats scale = v::load(strip + block * (block_words + 1) * v::width);
        const std::size_t zeros_at = from.matrix.zero_points_at;
        const floats zero = zeros_at != 0 ? zero_point(strip + zeros_at, block) : floats(0.0F);
        for (const std::size_t stop = std::min(end, (block + 1) * block_words); word < stop; ++word) {
          const std::uint32_t* next = strip + (word + block + 1) * v::width;
          v::prefetch(next, 2 * look_ahead);
          const words packed = load(next);
#pragma GCC unroll 8
          for (std::size_t i = 0; i < per_word; ++i, to += width)
            ((code(packed, i) - zero) * scale).store_unaligned(to);
        }
      }
    }
  }
};

template <class Set>
const weight_only_kernels& weight_only_kernels::of() {
  static constexpr weight_only_kernels table{code_kernels<Set, 4>::described(),
                                             code_kernels<Set, 8>::described()};
  return table;
}

}  // namespace graft::simd::detail
