// This file is compiled with -ffast-math, and graft::compiled without.
#include <graft/core/numeric.hpp>
#include <graft/simd/detail/kernels/elementwise.hpp>
#include <graft/simd/isa.hpp>

#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

namespace graft::simd::detail {

/// A set of its own, so that the linker cannot swap these kernels for those of graft::compiled.
struct hosted : flagged_set {};

}  // namespace graft::simd::detail

namespace graft::test::fast_math {

using simd::detail::elementwise_kernels;
using simd::detail::opcode;

/// Read at run time, as a model's values are.
float from_bits(std::uint32_t bits) {
  const volatile std::uint32_t hidden = bits;
  return std::bit_cast<float>(std::uint32_t{hidden});
}

const float not_a_number = from_bits(0x7fc00000);
const float infinity = from_bits(0x7f800000);
const float minus_infinity = from_bits(0xff800000);

TEST_CASE("NaN and infinities are recognized under fast math") {
  CHECK(is_nan(not_a_number));
  CHECK(is_nan(infinity + minus_infinity));
  CHECK(is_nan(double{not_a_number}));
  CHECK_FALSE(is_nan(infinity));
  CHECK_FALSE(is_finite(not_a_number));
  CHECK_FALSE(is_finite(double{minus_infinity}));
  CHECK_FALSE(is_finite(from_bits(0x7f7fffff) * 2));
  CHECK(is_finite(from_bits(0x7f7fffff)));
}

bool agree(float a, float b) {
  if (is_nan(a) || is_nan(b)) return is_nan(a) && is_nan(b);
  if (!is_finite(a) || !is_finite(b))
    return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b);
  return std::abs(double{a} - b) <= 1e-6 * (1 + std::abs(double{b}));
}

TEST_CASE("elementwise kernels give the same answers under fast math") {
  std::vector<float> numbers{not_a_number, infinity, minus_infinity, 0, 88.7F, -87, 1e30F, 0x1p23F - 0.5F};
  for (int i = -10; i < 14; ++i) numbers.push_back(static_cast<float>(i) / 2);
  std::vector<float> left;
  std::vector<float> right;
  for (const float a : numbers) {
    left.insert(left.end(), numbers.size(), a);
    right.insert(right.end(), numbers.begin(), numbers.end());
  }
  const float third = 3;
  const auto results = [&](const elementwise_kernels& kernels, opcode code) {
    std::vector<float> y(left.size());
    kernels[code]({{{left.data()}, {right.data()}, {&third, true}}}, y.data(), y.size());
    return y;
  };

  constexpr elementwise_kernels careless = simd::detail::elementwise_steps<simd::detail::hosted>::table();
  // Those before `equal` take floats and give floats.
  for (std::uint8_t number = 0; number < static_cast<std::uint8_t>(opcode::equal); ++number) {
    const std::vector<float> actual = results(careless, opcode{number});
    const std::vector<float> expected = results(simd::detail::active<elementwise_kernels>(), opcode{number});
    std::size_t i = 0;
    while (i < actual.size() && agree(actual[i], expected[i])) ++i;
    if (i == actual.size()) continue;
    FAIL_CHECK(text("opcode ", int{number}, " of ", left[i], " and ", right[i], " gave ", actual[i], ", not ",
                    expected[i]));
  }
}

}  // namespace graft::test::fast_math
