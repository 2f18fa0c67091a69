#pragma once

#include <graft/simd/detail/kernels/lanes.hpp>

#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// The instructions that multiply integers and sum the products within each lane. xsimd has none of them.
/// With xsimd's type, or with some intrinsics, g++ 12 would copy each sum to another register and back at
/// every step.
template <class Set>
struct dot_products {
  static constexpr std::size_t width = lanes<Set>::width;
  using vector = typename builtin_vector<std::int32_t, width>::type;
  using halves = typename builtin_vector<std::int16_t, 2 * width>::type;

  static constexpr bool has_quads =
      Set::bytes == byte_products::mixed_quads || Set::bytes == byte_products::signed_quads;

  template <class To, class From>
  static To as(From x) {
    return __builtin_bit_cast(To, x);
  }

  /// Of two 16-bit integers in each lane.
  static vector of_pairs(vector a, vector b) {
#if defined(__AVX512BW__)
    if constexpr (width == 16) return as<vector>(_mm512_madd_epi16(as<__m512i>(a), as<__m512i>(b)));
#endif
#if defined(__AVX2__)
    if constexpr (width == 8) return as<vector>(_mm256_madd_epi16(as<__m256i>(a), as<__m256i>(b)));
#endif
#if defined(__x86_64__)
    if constexpr (width == 4) return as<vector>(_mm_madd_epi16(as<__m128i>(a), as<__m128i>(b)));
#else
    const auto x = as<int16x8_t>(a);
    const auto y = as<int16x8_t>(b);
    return as<vector>(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
#endif
  }

  static vector add_pairs(vector sum, vector a, vector b) {
    if constexpr (Set::bytes == byte_products::mixed_quads) {
      asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
      return sum;
    } else {
      return sum + of_pairs(a, b);
    }
  }

  /// Of four bytes in each lane. Those of `b` are signed, and those of `a` as the set says.
  static vector add_quads(vector sum, vector a, vector b) {
#if defined(__x86_64__)
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
#endif
    return sum;
  }

  /// For `byte_products::pairs`.
  static halves of_byte_pairs(vector unsigned_bytes, vector signed_bytes) {
    halves products;
    asm("vpmaddubsw %2, %1, %0" : "=v"(products) : "v"(unsigned_bytes), "v"(signed_bytes));
    return products;
  }

  /// The same for two signed operands. `b` has no -128.
  static halves of_signed_byte_pairs([[maybe_unused]] vector a, [[maybe_unused]] vector b) {
#if defined(__AVX512BW__)
    if constexpr (width == 16) {
      const auto x = as<__m512i>(a);
      const auto y = as<__m512i>(b);
      return of_byte_pairs(as<vector>(_mm512_abs_epi8(x)),
                           as<vector>(_mm512_mask_sub_epi8(y, _mm512_movepi8_mask(x), __m512i{}, y)));
    }
#endif
#if defined(__AVX2__)
    if constexpr (width == 8) {
      const auto x = as<__m256i>(a);
      return of_byte_pairs(as<vector>(_mm256_abs_epi8(x)), as<vector>(_mm256_sign_epi8(as<__m256i>(b), x)));
    }
#endif
  }

  /// The sum of each lane's halves.
  static vector widened(halves sums) { return of_pairs(as<vector>(sums), vector{} + 0x10001); }

  /// For `byte_products::pairs`.
  static vector add_widened(vector sum, halves more) {
    asm volatile("vpaddd %1, %0, %0" : "+v"(sum) : "v"(widened(more)));
    return sum;
  }
};

}  // namespace graft::simd::detail
