#pragma once

#include <graft/simd/detail/kernels/math.hpp>
#include <graft/simd/detail/kernels/vectors.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// Writes exact 8-bit codes at the price of estimated ones. An estimate rounds to the right code unless it
/// lies near a tie, and only there is the exact arithmetic done.
template <class Set>
class code_writer {
  using v = vectors<Set>;
  using floats = typename v::floats;
  using int32s = typename v::int32s;
  static constexpr std::size_t group = 4 * v::width;
  using bytes = typename builtin_vector<std::uint8_t, group>::type;

 public:
  /// Estimates count from the lowest code, and are off by less than `error`. None is put below `floor`.
  code_writer(bool is_signed, float error, std::uint8_t floor = 0)
      : safe_distance_(0.5F - error),
        floor_{floor},
        sign_bit_{is_signed ? std::uint8_t{0x80} : std::uint8_t{0}} {}

  /// `estimate(index)` gives a whole vector, which stays below 2^31; NaN stands for the lowest code.
  /// `exact(index, count)` gives codes in the lowest bytes of its lanes.
  template <class Estimate, class Exact>
  void write(std::uint8_t* to, std::size_t size, const Estimate& estimate, const Exact& exact) const {
    const auto write_exactly = [&](std::size_t first, std::size_t count) {
      v::for_each(count, [&](std::size_t i, auto lanes) {
        v::write(to + first + i, exact(first + i, lanes), lanes);
      });
    };
    const bytes floor = bytes{} + floor_;
    std::size_t i = 0;
    for (; i + group <= size; i += group) {
      floats farthest(0.0F);
      const auto rounded = [&](std::size_t vector) {
        const floats x = estimate(i + vector * v::width);
        farthest = farther(farthest, x);
        return xsimd::nearbyint_as_int(x);
      };
      const auto packed = saturated(rounded(0), rounded(1), rounded(2), rounded(3));
      if (xsimd::any(farthest > safe_distance_)) [[unlikely]] {
        write_exactly(i, group);
        continue;
      }
      bytes codes;
      std::memcpy(&codes, &packed, group);
      codes = (codes > floor ? codes : floor) ^ sign_bit_;
      std::memcpy(to + i, &codes, group);
    }
    write_exactly(i, size - i);
  }

 private:
  /// The greater of `distance` and that from `x` to the nearest whole number. It passes over NaN.
  static floats farther(floats distance, floats x) {
#if defined(__AVX512DQ__)
    constexpr int nearest = 0;
    constexpr int greater_magnitude = 0b1011;
    if constexpr (v::width == 16)
      return _mm512_range_ps(distance, _mm512_reduce_ps(x, nearest), greater_magnitude);
#endif
    return math<Set>::at_least(distance, xsimd::abs(x - xsimd::to_float(xsimd::nearbyint_as_int(x))));
  }

  /// As unsigned bytes, in order. The wider instructions pack each 128 bits on their own.
  static auto saturated(int32s a, int32s b, int32s c, int32s d) {
#if defined(__AVX512BW__)
    if constexpr (v::width == 16) {
      return _mm512_permutexvar_epi32(
          _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
          _mm512_packus_epi16(_mm512_packs_epi32(a, b), _mm512_packs_epi32(c, d)));
    }
#endif
#if defined(__AVX2__)
    if constexpr (v::width == 8) {
      return _mm256_permutevar8x32_epi32(
          _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d)),
          _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    }
#endif
#if defined(__x86_64__)
    if constexpr (v::width == 4) return _mm_packus_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d));
#else
    return vqmovun_high_s16(vqmovun_s16(vqmovn_high_s32(vqmovn_s32(a), b)),
                            vqmovn_high_s32(vqmovn_s32(c), d));
#endif
  }

  floats safe_distance_;
  std::uint8_t floor_;
  std::uint8_t sign_bit_;
};

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
