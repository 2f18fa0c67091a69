#pragma once

#include <graft/core/error.hpp>

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>

namespace graft {

// These read bits, because a host's -ffast-math folds std::isnan and std::isfinite to constants.
constexpr bool is_nan(float x) { return (std::bit_cast<std::uint32_t>(x) << 1U) > 0xff000000U; }
constexpr bool is_nan(double x) { return (std::bit_cast<std::uint64_t>(x) << 1U) > 0xffe0000000000000U; }
constexpr bool is_nan(std::integral auto /*x*/) { return false; }
constexpr bool is_finite(float x) { return (std::bit_cast<std::uint32_t>(x) << 1U) < 0xff000000U; }
constexpr bool is_finite(double x) { return (std::bit_cast<std::uint64_t>(x) << 1U) < 0xffe0000000000000U; }
constexpr bool is_finite(std::integral auto /*x*/) { return true; }

/// ONNX counts in signed integers and the standard library in unsigned ones; these two cross over.
constexpr std::size_t to_size(std::integral auto n) { return static_cast<std::size_t>(n); }
constexpr std::int64_t to_int(std::integral auto n) { return static_cast<std::int64_t>(n); }

inline std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "a size overflows 64 bits");
  return product;
}

inline std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "a size overflows 64 bits");
  return sum;
}

/// Quotients for a positive `divisor`.
constexpr std::int64_t floor_divide(std::int64_t n, std::int64_t divisor) {
  return n / divisor - (n % divisor < 0 ? 1 : 0);
}
constexpr std::int64_t ceil_divide(std::int64_t n, std::int64_t divisor) {
  return n / divisor + (n % divisor > 0 ? 1 : 0);
}

}  // namespace graft
