#pragma once

#include <graft/simd/kernels/lanes.hpp>
#include <graft/simd/kernels/math.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// Arrays of any length as vectors. A `Count` is `whole`, or the number of lanes at the end of an array, and
/// no memory past those is touched.
template <class Set>
struct vectors : lanes<Set> {
  using typename lanes<Set>::floats;
  using typename lanes<Set>::int32s;
  using lanes<Set>::width;
  using whole = std::integral_constant<std::size_t, width>;

  /// Calls `body(index, count)` for each vector of an array.
  template <class Body>
  static void for_each(std::size_t size, const Body& body) {
    std::size_t i = 0;
    for (; i + width <= size; i += width) body(i, whole{});
    if (i < size) body(i, size - i);
  }

  /// The lanes past `count` are zero.
  template <class Count>
  static floats read(const float* from, Count count) {
#if defined(__AVX512F__)
    if constexpr (width == 16 && is_partial<Count>) return _mm512_maskz_loadu_ps(first_lanes(count), from);
#endif
#if defined(__AVX2__)
    if constexpr (width == 8 && is_partial<Count>) return _mm256_maskload_ps(from, lane_mask(count));
#endif
    if constexpr (is_partial<Count>) return lanes<Set>::load(from, count);
    return lanes<Set>::load(from);
  }

  template <class Byte, class Count>
    requires(sizeof(Byte) == 1)
  static floats read(const Byte* from, Count count) {
    return xsimd::to_float(widen(from, count));
  }

  template <class Byte, class Count>
  static int32s widen(const Byte* from, Count count) {
    typename builtin_vector<Byte, 16>::type bytes{};
#if defined(__AVX512BW__) && defined(__AVX512VL__)
    if constexpr (width == 16) {
      const __m128i some = is_partial<Count> ? _mm_maskz_loadu_epi8(first_lanes(count), from)
                                             : _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
      return std::is_signed_v<Byte> ? _mm512_cvtepi8_epi32(some) : _mm512_cvtepu8_epi32(some);
    }
#endif
#if defined(__AVX2__)
    if constexpr (width == 8) {
      std::int64_t eight = 0;
      std::memcpy(&eight, from, count);
      const __m128i some = _mm_cvtsi64_si128(eight);
      return std::is_signed_v<Byte> ? _mm256_cvtepi8_epi32(some) : _mm256_cvtepu8_epi32(some);
    }
#endif
    std::memcpy(&bytes, from, count);
    const auto shorts = __builtin_convertvector(bytes, typename builtin_vector<std::int16_t, 16>::type);
    const auto wide = __builtin_convertvector(shorts, typename builtin_vector<std::int32_t, 16>::type);
    return as_int32s(&wide);
  }

  template <class Count>
  static void write(float* to, floats x, Count count) {
#if defined(__AVX512F__)
    if constexpr (width == 16 && is_partial<Count>) return _mm512_mask_storeu_ps(to, first_lanes(count), x);
#endif
#if defined(__AVX2__)
    if constexpr (width == 8 && is_partial<Count>) return _mm256_maskstore_ps(to, lane_mask(count), x);
#endif
    if constexpr (is_partial<Count>) {
      std::memcpy(to, &x.data, count * sizeof(float));
    } else {
      x.store_unaligned(to);
    }
  }

  /// Writes the lowest byte of each lane.
  template <class Count>
  static void write(std::uint8_t* to, int32s x, Count count) {
#if defined(__AVX512F__)
    if constexpr (width == 16) return _mm512_mask_cvtepi32_storeu_epi8(to, first_lanes(count), x);
#endif
    lanes<Set>::template store_narrowed<std::uint8_t>(x, to, count);
  }

  /// `x` with `filler` in the lanes past `count`.
  template <class Count>
  static floats padded(floats x, Count count, floats filler) {
    static constexpr std::array<float, 16> numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    if constexpr (!is_partial<Count>) return x;
    return xsimd::select(lanes<Set>::load(&numbers) < floats(static_cast<float>(count)), x, filler);
  }

  static int32s as_int32s(const void* bits) {
    typename int32s::register_type all;
    std::memcpy(&all, bits, sizeof all);
    return all;
  }

  /// The greater of two, or a NaN if either is.
  static floats greatest(floats a, floats b) { return xsimd::select(xsimd::isnan(b), b, math<Set>::at_least(a, b)); }
  static floats least(floats a, floats b) { return xsimd::select(xsimd::isnan(b), b, math<Set>::at_most(a, b)); }

  /// Combines all lanes, as a tree, and leaves the result in each.
  template <std::size_t Distance = width / 2, class Combine>
  static floats across(floats x, const Combine& combine) {
    x = combine(x, exchanged<Distance>(x, std::make_index_sequence<width>{}));
    if constexpr (Distance > 1) return across<Distance / 2>(x, combine);
    return x;
  }

  static floats total(floats x) {
    return across(x, [](floats a, floats b) { return a + b; });
  }

  static float first(floats x) { return x.data[0]; }

 private:
  template <class Count>
  static constexpr bool is_partial = !std::is_same_v<Count, whole>;

  static std::uint16_t first_lanes(std::size_t count) { return static_cast<std::uint16_t>((1U << count) - 1U); }

  static int32s lane_mask(std::size_t count) {
    static constexpr std::array<std::int32_t, 16> edge{-1, -1, -1, -1, -1, -1, -1, -1};
    return as_int32s(reinterpret_cast<const std::int32_t*>(&edge) + (8 - count));
  }

  template <std::size_t Distance, std::size_t... Lane>
  static floats exchanged(floats x, std::index_sequence<Lane...> /*lanes*/) {
    return typename floats::register_type{__builtin_shufflevector(x.data, x.data, (Lane ^ Distance)...)};
  }
};

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
