#pragma once

#include <graft/core/half.hpp>
#include <graft/simd/detail/kernels/lanes.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace graft::simd::detail {

/// A vector of floats from and to float16. Every processor with AVX2 has F16C, but a compiler's flags need
/// not say so, and then its intrinsics would not compile.
template <class Set>
class halves {
  using v = lanes<Set>;
  using floats = typename v::floats;
  using packed = typename builtin_vector<std::uint16_t, v::width>::type;

 public:
  static floats load(const void* from) {
    packed bits;
    std::memcpy(&bits, from, sizeof bits);
#if defined(__aarch64__)
    return vcvt_f32_f16(vreinterpret_f16_u16(bits));
#else
    typename floats::register_type wide;
    if constexpr (v::width >= 8) {
      asm("vcvtph2ps %1, %0" : "=v"(wide) : "vm"(bits));
    } else {
      for (std::size_t i = 0; i < v::width; ++i) wide[i] = float16{bits[i]}.widen();
    }
    return wide;
#endif
  }

  /// Rounds to nearest, with ties to even.
  static void store(floats x, void* to) {
    packed bits;
#if defined(__aarch64__)
    bits = vreinterpret_u16_f16(vcvt_f16_f32(x));
#else
    if constexpr (v::width >= 8) {
      asm("vcvtps2ph $0, %1, %0" : "=v"(bits) : "v"(x.data));
    } else {
      for (std::size_t i = 0; i < v::width; ++i) bits[i] = float16::from(x.data[i]).bits;
    }
#endif
    std::memcpy(to, &bits, sizeof bits);
  }
};

}  // namespace graft::simd::detail
