#pragma once

#include <graft/simd/detail/kernels/lanes.hpp>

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

/// Loads and stores of the first `count` lanes, for the ragged end of a row. They touch no other memory, and
/// where the set has masks they cost no more than whole ones.
template <class Set>
class ragged {
  using v = lanes<Set>;
  using floats = typename v::floats;
  using int32s = typename v::int32s;

 public:
  /// The same bits as another type of vector.
  template <class To, class From>
  static To bits_as(From x) {
    typename To::register_type bits;
    std::memcpy(&bits, &x, sizeof bits);
    return bits;
  }

  /// A register whose origin the compiler has to forget.
  template <class Register>
  static Register opaque(Register x) {
#if defined(__x86_64__)
    asm volatile("" : "+v"(x));
#else
    asm volatile("" : "+w"(x));
#endif
    return x;
  }

  /// As `xsimd::to_float`, about whose intrinsic g++ 12 warns.
  static floats to_floats(int32s x) {
    typename builtin_vector<std::int32_t, v::width>::type whole;
    std::memcpy(&whole, &x.data, sizeof whole);
    return bits_as<floats>(__builtin_convertvector(whole, typename builtin_vector<float, v::width>::type));
  }

  static floats load(const void* from, std::size_t count) {
    if (is_known_whole(count)) return v::load(from);
#if defined(__AVX512F__)
    if constexpr (v::width == 16) return _mm512_maskz_loadu_ps(mask(count), from);
#endif
    if (count == v::width) [[likely]]
      return v::load(from);
#if defined(__AVX2__)
    if constexpr (v::width == 8) return _mm256_maskload_ps(static_cast<const float*>(from), mask(count));
#endif
    return v::load(from, count);
  }

  static void store(floats x, void* to, std::size_t count) {
    if (is_known_whole(count)) return x.store_unaligned(static_cast<float*>(to));
#if defined(__AVX512F__)
    if constexpr (v::width == 16) return _mm512_mask_storeu_ps(to, mask(count), x);
#endif
    if (count == v::width) [[likely]]
      return x.store_unaligned(static_cast<float*>(to));
#if defined(__AVX2__)
    if constexpr (v::width == 8) return _mm256_maskstore_ps(static_cast<float*>(to), mask(count), x);
#endif
    copy(to, x, count * sizeof(float));
  }

  /// Widens unsigned bytes.
  static int32s load_bytes(const void* from, std::size_t count) {
#if defined(__AVX512BW__) && defined(__AVX512VL__)
    if constexpr (v::width == 16) return _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(mask(count), from));
#endif
    typename builtin_vector<std::uint8_t, v::width>::type bytes{};
    if (count == v::width) [[likely]] {
      std::memcpy(&bytes, from, sizeof bytes);
    } else {
      for (std::size_t i = 0; i < count; ++i) bytes[i] = static_cast<const std::uint8_t*>(from)[i];
    }
#if defined(__AVX2__)
    if constexpr (v::width == 8) return _mm256_cvtepu8_epi32(_mm_loadu_si64(&bytes));
#endif
    const auto halves = __builtin_convertvector(bytes, typename builtin_vector<std::int16_t, v::width>::type);
    return bits_as<int32s>(
        __builtin_convertvector(halves, typename builtin_vector<std::int32_t, v::width>::type));
  }

  /// Stores each lane's low bits.
  template <class Narrow>
  static void store_narrowed(int32s x, void* to, std::size_t count) {
#if defined(__AVX512F__)
    if constexpr (v::width == 16 && sizeof(Narrow) == 1)
      return _mm512_mask_cvtepi32_storeu_epi8(to, mask(count), x);
    if constexpr (v::width == 16 && sizeof(Narrow) == 2)
      return _mm512_mask_cvtepi32_storeu_epi16(to, mask(count), x);
#endif
    if (count == v::width) [[likely]]
      return v::template store_narrowed<Narrow>(x, to, v::width);
    v::template store_narrowed<Narrow>(x, to, count);
  }

 private:
  static bool is_known_whole(std::size_t count) { return __builtin_constant_p(count) && count == v::width; }

  [[gnu::noinline]] static void copy(void* to, floats x, std::size_t size) { std::memcpy(to, &x.data, size); }

  static auto mask(std::size_t count) {
    if constexpr (v::width == 16) {
      return static_cast<std::uint16_t>((1U << count) - 1);
    } else {
      const typename builtin_vector<std::int32_t, v::width>::type lane{0, 1, 2, 3, 4, 5, 6, 7};
      return bits_as<int32s>(lane < static_cast<std::int32_t>(count));
    }
  }
};

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
