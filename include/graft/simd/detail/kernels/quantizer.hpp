#pragma once

#include <graft/simd/detail/kernels/math.hpp>
#include <graft/simd/detail/kernels/vectors.hpp>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// QuantizeLinear to 8 bits, exactly: divide, round ties to even, add the zero point and saturate, with the
/// lowest code for NaN.
template <class Set>
class quantizer {
  using v = vectors<Set>;
  using floats = typename v::floats;
  using int32s = typename v::int32s;

 public:
  quantizer(floats scale, floats zero_point, bool is_signed)
      : scale_{scale},
        inverse_{math<Set>::divide(floats(1.0F), scale)},
        lowest_{floats(is_signed ? -128.0F : 0.0F) - zero_point},
        highest_{lowest_ + floats(255.0F)},
        zero_point_{zero_point},
        safe_distance_(can_estimate(v::first(scale)) ? 0.5F - estimate_error : -1) {}

  /// With such a scale, a product with the inverse is within `estimate_error` of any quotient that matters.
  static bool can_estimate(float scale) { return scale > 0x1p-100F && scale < 0x1p100F; }
  static constexpr float estimate_error = 0x1p-13F;

  /// The codes.
  int32s operator()(floats x) const { return by_division(x) + xsimd::nearbyint_as_int(zero_point_); }

  /// The codes less the zero point, for one scale in all lanes. It divides only to settle what lies near a
  /// tie.
  [[nodiscard]] floats centred(floats x) const {
    const floats estimate = saturated(x * inverse_);
    const floats code = xsimd::to_float(xsimd::nearbyint_as_int(estimate));
    if (xsimd::any(xsimd::abs(estimate - code) > safe_distance_)) [[unlikely]] {
      return xsimd::to_float(by_division(x));
    }
    return code;
  }

 private:
  [[nodiscard]] int32s by_division(floats x) const {
    return xsimd::nearbyint_as_int(saturated(math<Set>::divide(x, scale_)));
  }

  [[nodiscard]] floats saturated(floats quotient) const {
    return math<Set>::at_most(math<Set>::at_least(lowest_, quotient), highest_);  // NaN is passed over.
  }

  floats scale_;
  floats inverse_;
  floats lowest_;
  floats highest_;
  floats zero_point_;
  floats safe_distance_;
};

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
