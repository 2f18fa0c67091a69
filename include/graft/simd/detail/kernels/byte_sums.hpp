#pragma once

#include <graft/simd/detail/kernels/dot_products.hpp>
#include <graft/simd/detail/kernels/ragged.hpp>

#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// Exact sums of up to 32 products in each lane, of unsigned codes of `Bits` bits with bytes from -127 to
/// 127. The product of a zero point and a factor, which both fit 16 bits, is part of the total.
template <class Set, std::size_t Bits>
class byte_sums {
  using dot = dot_products<Set>;
  using halves = typename dot::halves;
  using unsigned_halves = typename builtin_vector<std::uint16_t, 2 * dot::width>::type;

  /// Each half of a lane gets 16 products of at most 15 · 127, which fit its 16 bits.
  static constexpr bool is_narrow = Bits == 4 && Set::bytes == byte_products::pairs;
  /// A signed code's magnitude, times a byte that has taken over its sign, leaves room for two in 16 bits.
  static constexpr bool moves_signs = Bits == 8 && Set::bytes == byte_products::pairs;
  static constexpr bool flips_codes = moves_signs || (Bits == 8 && Set::bytes == byte_products::signed_quads);

 public:
  using vector = typename dot::vector;

  static vector start(vector zero_points, vector factor) {
    if constexpr (flips_codes) return dot::of_pairs((zero_points - 128) & 0xffff, factor);
    return is_narrow ? vector{} : dot::of_pairs(zero_points, factor);
  }

  /// Adds the dot product of each lane's four bytes.
  static vector add(vector sum, vector codes, vector bytes) {
    if constexpr (dot::has_quads) {
      return dot::add_quads(sum, flips_codes ? codes ^ ~0x7f7f7f7f : codes, bytes);
    } else if constexpr (is_narrow) {
      return ragged<Set>::opaque(as<vector>(as<halves>(sum) + dot::of_byte_pairs(codes, bytes)));
    } else if constexpr (moves_signs) {
      return ragged<Set>::opaque(sum + dot::widened(dot::of_signed_byte_pairs(codes ^ ~0x7f7f7f7f, bytes)));
    } else {
      const auto wide = as<unsigned_halves>(codes);
      const vector even = dot::of_pairs(as<vector>(wide & 0xff),
                                        as<vector>(as<halves>(as<unsigned_halves>(bytes) << 8) >> 8));
      const vector odd = dot::of_pairs(as<vector>(wide >> 8), as<vector>(as<halves>(bytes) >> 8));
      return ragged<Set>::opaque(sum + even + odd);
    }
  }

  static vector total(vector sum, vector zero_points, vector factor) {
    return is_narrow ? dot::widened(as<halves>(sum)) + dot::of_pairs(zero_points, factor) : sum;
  }

 private:
  template <class To, class From>
  static To as(From x) {
    return __builtin_bit_cast(To, x);
  }
};

}  // namespace graft::simd::detail
