#pragma once

#include <graft/simd/detail/kernels/lanes.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numbers>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// Functions of each lane. NaN stays NaN, and infinities give what the reference operators give. The
/// polynomials are minimax fits. Results are within a few units in the last place, or for the two forms of
/// `gelu`, within 2e-7 times the argument.
template <class Set>
class math {
  using v = lanes<Set>;
  using floats = typename v::floats;

 public:
  /// The greater of the two, or `x` where either is NaN. xsimd's `max` leaves that to its version.
  static floats at_least(floats x, floats low) {
#ifdef GRAFT_FAST_MATH  // It would swap the operands at will.
    return xsimd::select(v::is_nan(x) | v::is_nan(low), x, xsimd::max(x, low));
#endif
#if defined(__AVX512F__)
    if constexpr (v::width == 16) return _mm512_max_ps(low, x);
#endif
#if defined(__AVX__)
    if constexpr (v::width == 8) return _mm256_max_ps(low, x);
#endif
#if defined(__x86_64__)
    if constexpr (v::width == 4) return _mm_max_ps(low, x);
#endif
    return xsimd::select(x < low, low, x);
  }

  static floats at_most(floats x, floats high) {
#ifdef GRAFT_FAST_MATH
    return xsimd::select(v::is_nan(x) | v::is_nan(high), x, xsimd::min(x, high));
#endif
#if defined(__AVX512F__)
    if constexpr (v::width == 16) return _mm512_min_ps(high, x);
#endif
#if defined(__AVX__)
    if constexpr (v::width == 8) return _mm256_min_ps(high, x);
#endif
#if defined(__x86_64__)
    if constexpr (v::width == 4) return _mm_min_ps(high, x);
#endif
    return xsimd::select(x > high, high, x);
  }

  /// Correctly rounded. On NEON, xsimd's own are estimates. On x86 fast math makes them so, and then they
  /// give NaN for zeros and infinities.
  static floats divide(floats a, floats b) {
#if defined(GRAFT_FAST_MATH) && defined(__AVX__)
    asm("vdivps %1, %0, %0" : "+v"(a.data) : "v"(b.data));
    return a;
#elif defined(GRAFT_FAST_MATH) && defined(__x86_64__)
    asm("divps %1, %0" : "+x"(a.data) : "x"(b.data));
    return a;
#else
    return floats(a.data / b.data);
#endif
  }

  static floats sqrt(floats x) {
#if defined(GRAFT_FAST_MATH) && defined(__AVX__)
    asm("vsqrtps %0, %0" : "+v"(x.data));
    return x;
#elif defined(GRAFT_FAST_MATH) && defined(__x86_64__)
    asm("sqrtps %0, %0" : "+x"(x.data));
    return x;
#elif defined(__aarch64__)
    return vsqrtq_f32(x);
#else
    return xsimd::sqrt(x);
#endif
  }

  static floats clip(floats x, floats low, floats high) { return at_most(at_least(x, low), high); }
  static floats relu(floats x) { return at_least(x, floats(0.0F)); }

  static floats exp(floats x) {
    x = clip(x, floats(-104.0F), floats(89.0F));
    const floats n = unshifted(v::multiply_add(x, floats(log2e), floats(rounder)));
    // 2^n itself may be out of range, so it comes in two factors.
    const floats half = v::multiply_add(n, floats(0.5F), floats(rounder));
    const floats rest = v::settled(n - unshifted(half)) + floats(rounder);
    return v::settled(exp_of_remainder(x, n) * power_of_two(half)) * power_of_two(rest);
  }

  /// A cheaper `exp` for x <= 0. It gives 0 below -87.7, which spares the processor's slow subnormals.
  static floats exp_of_negative(floats x) {
    x = at_least(x, floats(-88.0F));
    const floats shifted = v::multiply_add(x, floats(log2e), floats(rounder));
    return exp_of_remainder(x, unshifted(shifted)) * power_of_two(shifted);
  }

  /// 2^x for x <= 0, and 0 below -125.5. It is 2^(n - 1) times a factor above 1, so never subnormal.
  static floats exp2_of_negative(floats x) {
    x = at_least(x, floats(-126.0F));
    const floats shifted = x + floats(rounder - 1);
    const floats r = x - unshifted(shifted, rounder - 1);
    return polynomial(r, 2.0F, 1.386293956F, 0.480444842F, 0.1110146754F, 0.0193430263F, 0.00265294396F) *
           power_of_two(shifted);
  }

  static floats sigmoid(floats x) {
    const floats small = exp_of_negative(-xsimd::abs(x));
    return divide(xsimd::select(x < floats(0.0F), small, floats(1.0F)), floats(1.0F) + small);
  }

  static floats tanh(floats x) {
    const floats a = xsimd::abs(x);
    const floats near =
        a * polynomial(a * a, 1.0F, -0.333329575F, 0.133209415F, -0.0526841215F, 0.0164587222F);
    const floats small = exp2_of_negative(a * floats(-2 * log2e));
    const floats far = divide(floats(1.0F) - small, floats(1.0F) + small);
    return with_sign_of(x, xsimd::select(a < floats(0.55F), near, far));
  }

  static floats erf(floats x) {
    const floats a = xsimd::abs(x);
    const floats near = a * polynomial(a * a, 1.12837917F, -0.376126199F, 0.11283393F, -0.0268354345F,
                                       0.00511598148F, -0.000676109414F);
    const floats log2_of_tail = a * polynomial(a, -1.62819898F, -0.916722086F, -0.152626826F, 0.0337455447F,
                                               -0.00501374668F, 0.000410634667F, -1.12632934e-05F);
    return with_sign_of(
        x, xsimd::select(a < floats(0.75F), near, floats(1.0F) - exp2_of_negative(log2_of_tail)));
  }

  /// x times the normal distribution function, whose tail has a logarithm that is nearly a parabola.
  static floats gelu(floats x) {
    const floats tail = exp2_of_negative(polynomial(xsimd::abs(x), -1.0F, -1.15110738F, -0.459182948F,
                                                    -0.0525897307F, 0.00721964402F, -0.000270360479F,
                                                    -0.000125985421F, 2.57954686e-05F, -1.63341672e-06F));
    return x * xsimd::select(x < floats(0.0F), tail, floats(1.0F) - tail);
  }

  /// Gelu's "tanh" form, by (1 + tanh u) / 2 = sigmoid 2u.
  static floats gelu_tanh(floats x) {
    constexpr float slope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    return x * sigmoid(x * polynomial(x * x, slope, slope * 0.044715F));
  }

  static floats sin(floats x) { return wave<false>(x); }
  static floats cos(floats x) { return wave<true>(x); }

  static floats atan(floats x) {
    const floats a = xsimd::abs(x);
    const auto is_steep = a > floats(1.0F);
    const floats r = xsimd::select(is_steep, divide(floats(1.0F), a), a);
    const floats angle = r * polynomial(r * r, 1.0F, -0.33333167F, 0.199941372F, -0.142142089F, 0.106789394F,
                                        -0.0758057612F, 0.0435535151F, -0.0165811688F, 0.00297458655F);
    return with_sign_of(x, xsimd::select(is_steep, floats(std::numbers::pi_v<float> / 2) - angle, angle));
  }

  /// By log(1 + e) = 2 atanh(e / (2 + e)).
  static floats softplus(floats x) {
    const floats e = exp(-xsimd::abs(x));
    const floats r = divide(e + e, floats(2.0F) + e);
    return relu(x) + r * polynomial(r * r * floats(0.25F), 1.0F, 0.333332066F, 0.200108495F, 0.139995705F,
                                    0.140122296F);
  }

  /// By tanh log(1 + e) = n / (n + 2), where n = e (e + 2).
  static floats mish(floats x) {
    const floats e = exp(at_most(x, floats(20.0F)));
    const floats n = e * (e + floats(2.0F));
    return x * divide(n, n + floats(2.0F));
  }

  static floats elu(floats x, floats alpha) {
    const floats near =
        x * polynomial(x, 1.0F, 0.49999938F, 0.166653917F, 0.0415811279F, 0.0080802757F, 0.00103979448F);
    const floats far = exp_of_negative(at_most(x, floats(0.0F))) - floats(1.0F);
    return xsimd::select(x < floats(0.0F), alpha * xsimd::select(x > floats(-0.7F), near, far), x);
  }

 private:
  static constexpr float log2e = std::numbers::log2e_v<float>;
  /// Adding this rounds to a whole n, and leaves the exponent field of 2^n in the lowest bits.
  static constexpr float rounder = 0x1.8p23F + 127;

  /// The whole number that `shifted` holds.
  static floats unshifted(floats shifted, float shift = rounder) {
    return v::settled(v::settled(shifted) - floats(shift));
  }

  /// The coefficients rise from the constant one.
  template <class... Higher>
  static floats polynomial([[maybe_unused]] floats x, float lowest, Higher... higher) {
    if constexpr (sizeof...(higher) == 0) {
      return floats(lowest);
    } else {
      return v::multiply_add(polynomial(x, higher...), x, floats(lowest));
    }
  }

  template <unsigned Places>
  static floats shifted_left(floats x) {
    typename builtin_vector<std::uint32_t, v::width>::type bits;
    std::memcpy(&bits, &x.data, sizeof bits);
    bits <<= Places;
    return v::load(&bits);
  }

  /// 2^n from n + `rounder`; 0 for n = -127.
  static floats power_of_two(floats shifted) { return shifted_left<23>(shifted); }

  /// exp(x - n ln 2). The first part of ln 2 is short, so that its product with n is exact.
  static floats exp_of_remainder(floats x, floats n) {
    const floats rough = v::settled(v::multiply_add(n, floats(-0.693359375F), x));
    const floats r = v::multiply_add(n, floats(2.12194440e-4F), rough);
    return polynomial(r, 1.0F, 1.0F, 0.499999934F, 0.166665205F, 0.04166839F, 0.00836873603F, 0.0013814555F);
  }

  /// ±sin(x - nπ), where n is whole for the sine, and half more for the cosine. The first two parts of π are
  /// short, so that their products with n are exact. Beyond that range, the C library takes over.
  template <bool IsCosine>
  static floats wave(floats x) {
    constexpr float shift = 0x1.8p23F;
    constexpr float reach = 0x1p15F;
    const floats half(IsCosine ? 0.5F : 0.0F);
    const floats shifted =
        v::settled(v::multiply_add(x, floats(std::numbers::inv_pi_v<float>), half)) + floats(shift);
    const floats n = v::settled(unshifted(shifted, shift) - half);
    floats r = v::settled(v::multiply_add(n, floats(-3.140625F), x));
    r = v::settled(v::multiply_add(n, floats(-0x1.fbp-11F), r));
    r = v::settled(v::multiply_add(n, floats(-0x1.5110b4p-21F), r));
    const floats square = r * r;
    const floats sine = v::multiply_add(
        r * square, polynomial(square, -0.166666602F, 0.00833308082F, -0.000198105158F, 2.6074994e-06F), r);
    floats y = clip(sine, floats(-1.0F), floats(1.0F)) ^ shifted_left<31>(shifted);
    if (xsimd::any(xsimd::abs(x) > floats(reach))) [[unlikely]] {
      for (std::size_t i = 0; i < v::width; ++i) {
        if (__builtin_fabsf(x.data[i]) > reach)
          y.data[i] = IsCosine ? __builtin_cosf(x.data[i]) : __builtin_sinf(x.data[i]);
      }
    }
    return y;
  }

  static floats with_sign_of(floats x, floats magnitude) { return magnitude | (x & floats(-0.0F)); }
};

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
