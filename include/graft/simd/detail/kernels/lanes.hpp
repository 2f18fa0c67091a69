#pragma once

#include <graft/core/numeric.hpp>
#include <graft/simd/detail/tags.hpp>

#include <xsimd/xsimd.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

// The headers in this folder are compiled once per instruction set, and the linker keeps only one copy of any
// inline function that those objects share. So every function here is a template on the set, and every
// entry point is flattened, which leaves no call to xsimd or to the standard library's templates.

namespace graft::simd::detail {

#if defined(__x86_64__)
template <class Set>
using xsimd_arch =
    std::conditional_t<Set::vector_size == 64, xsimd::avx512bw,
                       std::conditional_t<Set::vector_size == 32, xsimd::fma3<xsimd::avx2>, xsimd::sse2>>;
#else
template <class Set>
using xsimd_arch = xsimd::neon64;
#endif

template <class T, std::size_t Count>
struct builtin_vector {
  using type [[gnu::vector_size(sizeof(T) * Count)]] = T;
};

/// The vector types of an instruction set, and the operations that xsimd lacks or spells by version.
template <class Set>
struct lanes {
  using floats = xsimd::batch<float, xsimd_arch<Set>>;
  using int32s = xsimd::batch<std::int32_t, xsimd_arch<Set>>;

  static constexpr std::size_t width = floats::size;
  static constexpr std::size_t registers = Set::registers;

  /// At any alignment, even one that a `const float*` may not have.
  static floats load(const void* from) {
    typename floats::register_type bits;
    std::memcpy(&bits, from, sizeof bits);
    return bits;
  }

  /// The first `count` lanes, and zeros after them.
  static floats load(const void* from, std::size_t count) {
    typename floats::register_type bits{};
    std::memcpy(&bits, from, count * sizeof(float));
    return bits;
  }

  /// Starts to fetch `base + offset`, which may lie outside the buffer.
  static void prefetch(const void* base, std::size_t offset) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic past the end would be undefined
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + offset));
    asm volatile("");  // Otherwise g++ finds that this function does nothing, and drops the calls.
  }

  /// Stores the low bits of the first `count` lanes. xsimd would narrow them one by one.
  template <class Narrow>
  static void store_narrowed(int32s x, void* to, std::size_t count) {
#if defined(__AVX2__)
    if constexpr (width == 8 && sizeof(Narrow) == 1) {
      const __m256i lows = _mm256_shuffle_epi8(x, _mm256_set1_epi32(0x0c080400));
      const __m128i all = _mm_unpacklo_epi32(_mm256_castsi256_si128(lows), _mm256_extracti128_si256(lows, 1));
      return static_cast<void>(std::memcpy(to, &all, count));
    }
#endif
    typename builtin_vector<std::int32_t, width>::type wide;
    std::memcpy(&wide, &x.data, sizeof wide);
    const auto middle = __builtin_convertvector(wide, typename builtin_vector<std::int16_t, width>::type);
    const auto narrow = __builtin_convertvector(middle, typename builtin_vector<std::int8_t, width>::type);
    if constexpr (sizeof(Narrow) == 4) std::memcpy(to, &wide, count * 4);
    if constexpr (sizeof(Narrow) == 2) std::memcpy(to, &middle, count * 2);
    if constexpr (sizeof(Narrow) == 1) std::memcpy(to, &narrow, count);
  }

  /// `x` itself, as a value that a host's fast math can neither look into nor regroup with what follows.
  static floats settled(floats x) {
#if defined(GRAFT_FAST_MATH) && defined(__x86_64__)
    asm("" : "+v"(x.data));
#elif defined(GRAFT_FAST_MATH)
    asm("" : "+w"(x.data));
#endif
    return x;
  }

  static typename floats::batch_bool_type is_nan(floats x) {
#ifdef GRAFT_FAST_MATH
    typename builtin_vector<std::int32_t, width>::type bits;
    x = settled(x);
    std::memcpy(&bits, &x.data, sizeof bits);
    bits = ((bits & 0x7fffffff) > 0x7f800000) & 0x3f800000;  // 1.0F for NaN, and else 0.
    return load(&bits) > floats(0.0F);
#else
    return xsimd::isnan(x);
#endif
  }

  /// a * b + c, fused where the set can.
  static floats multiply_add(floats a, floats b, floats c) {
#if defined(__AVX512F__)
    if constexpr (width == 16) return _mm512_fmadd_ps(a, b, c);  // xsimd 8.1 would multiply, then add.
#endif
    return xsimd::fma(a, b, c);
  }

  static float sum(floats x) {
#if XSIMD_VERSION_MAJOR < 9
    return xsimd::hadd(x);
#else
    return xsimd::reduce_add(x);
#endif
  }
};

}  // namespace graft::simd::detail
