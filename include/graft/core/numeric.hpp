#pragma once

#include <graft/core/error.hpp>

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

// The host's flags let the compiler regroup arithmetic, or assume that no value is NaN or infinite.
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || __FINITE_MATH_ONLY__
#define GRAFT_FAST_MATH
#endif

namespace graft {
namespace detail {

/// The bits of `x` with the sign shifted out. Fast math folds std::isnan and std::isfinite to constants, and
/// may see through a plain test of the bits too.
template <class Bits>
constexpr Bits magnitude_bits(auto x) {
  auto bits = std::bit_cast<Bits>(x);
#ifdef GRAFT_FAST_MATH
  if (!std::is_constant_evaluated()) asm("" : "+r"(bits));
#endif
  return bits << 1U;
}

}  // namespace detail

/// By the bits, so that it works under -ffast-math.
constexpr bool is_nan(float x) { return detail::magnitude_bits<std::uint32_t>(x) > 0xff000000U; }
/// The same for a double.
constexpr bool is_nan(double x) { return detail::magnitude_bits<std::uint64_t>(x) > 0xffe0000000000000U; }
/// For generic code: no integer is NaN.
constexpr bool is_nan(std::integral auto /*x*/) { return false; }
/// Neither NaN nor infinite, by the bits.
constexpr bool is_finite(float x) { return detail::magnitude_bits<std::uint32_t>(x) < 0xff000000U; }
/// The same for a double.
constexpr bool is_finite(double x) { return detail::magnitude_bits<std::uint64_t>(x) < 0xffe0000000000000U; }
/// For generic code: every integer is finite.
constexpr bool is_finite(std::integral auto /*x*/) { return true; }

/// ONNX counts in signed integers and the standard library in unsigned ones; these two cross over.
constexpr std::size_t to_size(std::integral auto n) { return static_cast<std::size_t>(n); }
/// A size as the signed type that ONNX counts in.
constexpr std::int64_t to_int(std::integral auto n) { return static_cast<std::int64_t>(n); }

/// Fails on overflow.
inline std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "a size overflows 64 bits");
  return product;
}

/// Fails on overflow.
inline std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "a size overflows 64 bits");
  return sum;
}

/// Quotients for a positive `divisor`.
constexpr std::int64_t floor_divide(std::int64_t n, std::int64_t divisor) {
  return n / divisor - (n % divisor < 0 ? 1 : 0);
}
/// Rounds the quotient up. `divisor` is positive.
constexpr std::int64_t ceil_divide(std::int64_t n, std::int64_t divisor) {
  return n / divisor + (n % divisor > 0 ? 1 : 0);
}

}  // namespace graft
