#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

/// Graft's instruction sets as types with traits. A kernel is a template on one of them, and asks only for
/// its traits. They are Graft's own because xsimd 8.1 has no dot products, and because naming a set should
/// not cost a parse of xsimd. A new set needs a type here, and its flags in cmake/compiled/simd.cmake.
namespace graft::simd::detail {

/// How a set multiplies bytes.
enum class byte_products : std::uint8_t {
  none,
  pairs,         ///< Unsigned by signed, and it sums two in 16 bits, where they may saturate.
  mixed_quads,   ///< Unsigned by signed, and it adds four to 32 bits.
  signed_quads,  ///< The same, but both are signed.
};

/// In rising order: a processor that has one has all before it.
template <class... Sets>
struct set_list {};

#if defined(__x86_64__)
struct sse2 {
  static constexpr std::string_view name = "sse2";
  static constexpr std::size_t vector_size = 16;
  static constexpr std::size_t registers = 16;
  static constexpr byte_products bytes = byte_products::none;
  static bool is_present() { return true; }
};

// Unlike xsimd 8.1's detection, the compiler's asks whether the operating system saves the registers too.
struct avx2 : sse2 {
  static constexpr std::string_view name = "avx2";
  static constexpr std::size_t vector_size = 32;
  static constexpr byte_products bytes = byte_products::pairs;
  static bool is_present() {
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  }
};

struct avx512 : avx2 {
  static constexpr std::string_view name = "avx512";
  static constexpr std::size_t vector_size = 64;
  static constexpr std::size_t registers = 32;
  static bool is_present() {
    return avx2::is_present() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl");
  }
};

struct avx512_vnni : avx512 {
  static constexpr std::string_view name = "avx512_vnni";
  static constexpr byte_products bytes = byte_products::mixed_quads;
  static bool is_present() { return avx512::is_present() && __builtin_cpu_supports("avx512vnni"); }
};

using all_sets = set_list<sse2, avx2, avx512, avx512_vnni>;
#elif defined(__aarch64__)
struct neon {
  static constexpr std::string_view name = "neon";
  static constexpr std::size_t vector_size = 16;
  static constexpr std::size_t registers = 32;
  static constexpr byte_products bytes = byte_products::none;
  static bool is_present() { return true; }
};

struct neon_dot : neon {
  static constexpr std::string_view name = "neon_dot";
  static constexpr byte_products bytes = byte_products::signed_quads;
  static bool is_present() {
    std::uint64_t features = 0;
    asm("mrs %0, ID_AA64ISAR0_EL1" : "=r"(features));  // Linux answers for the processor.
    return (features >> 44U & 0xfU) != 0;
  }
};

using all_sets = set_list<neon, neon_dot>;
#endif

// The best set that the flags of this translation unit allow.
#if defined(__AVX512F__) && defined(__AVX512CD__) && defined(__AVX512DQ__) && defined(__AVX512BW__) && \
    defined(__AVX512VL__)
#if defined(__AVX512VNNI__)
using flagged_set = avx512_vnni;
#else
using flagged_set = avx512;
#endif
#elif defined(__AVX2__) && defined(__FMA__)
using flagged_set = avx2;
#elif defined(__x86_64__)
using flagged_set = sse2;
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
using flagged_set = neon_dot;
#elif defined(__aarch64__)
using flagged_set = neon;
#else
#error "Graft's kernels need x86-64 or 64-bit Arm"
#endif

}  // namespace graft::simd::detail
