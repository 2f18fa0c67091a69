#pragma once

#include <graft/simd/kernels/math.hpp>
#include <graft/simd/kernels/vectors.hpp>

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
        inverse_{floats(1.0F) / scale},
        lowest_{floats(is_signed ? -128.0F : 0.0F) - zero_point},
        highest_{lowest_ + floats(255.0F)},
        origin_{floats(rounder) + zero_point},
        safe_distance_{xsimd::select((scale > floats(0x1p-100F)) & (scale < floats(0x1p100F)),
                                     floats(0.5F - 0x1p-13F), floats(-1.0F))} {}

  /// The codes are the lowest bytes of the lanes.
  int32s operator()(floats x) const { return bits(by_product(x)); }

  /// The same codes. This is the faster way if the scale serves just one vector.
  [[nodiscard]] int32s once(floats x) const { return bits(by_division(x)); }

  /// The codes less the zero point.
  [[nodiscard]] floats centred(floats x) const { return by_product(x) - origin_; }

 private:
  /// Adding this rounds to a whole number, and leaves that in the lowest bits.
  static constexpr float rounder = 0x1.8p23F;

  static int32s bits(floats x) { return v::as_int32s(&x.data); }

  [[nodiscard]] floats by_division(floats x) const {
    return xsimd::to_float(xsimd::nearbyint_as_int(saturated(x / scale_))) + origin_;
  }

  /// A product with the inverse is within 2^-14 of the quotient, so it takes a division only to settle what
  /// lies that near to a tie.
  [[nodiscard]] floats by_product(floats x) const {
    const floats estimate = saturated(x * inverse_);
    const floats code = estimate + origin_;
    if (xsimd::any(xsimd::abs(estimate - (code - origin_)) > safe_distance_)) [[unlikely]] {
      return by_division(x);
    }
    return code;
  }

  [[nodiscard]] floats saturated(floats quotient) const {
    return math<Set>::at_most(math<Set>::at_least(lowest_, quotient), highest_);  // NaN is passed over.
  }

  floats scale_;
  floats inverse_;
  floats lowest_;
  floats highest_;
  floats origin_;
  floats safe_distance_;
};

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
