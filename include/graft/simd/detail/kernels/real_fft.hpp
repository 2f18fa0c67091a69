#pragma once

#include <graft/simd/detail/kernels/lanes.hpp>

#include <array>
#include <cstddef>
#include <numbers>

namespace graft::simd::detail {

/// cos(2πi / Size), by Taylor's series, since `std::cos` is not constexpr.
template <std::size_t Size>
inline constexpr auto cosines = [] {
  std::array<float, Size> all{};
  for (std::size_t i = 0; i < Size; ++i) {
    const double x = 2 * std::numbers::pi * static_cast<double>(i) / Size;
    double sum = 0;
    double term = 1;
    for (int n = 0; n < 60; n += 2, term *= -x * x / (n * (n - 1))) sum += term;
    all[i] = static_cast<float>(sum);
  }
  return all;
}();

/// Short Fourier transforms of real signals, one in each lane, unrolled so that they stay in registers. A
/// spectrum is in halfcomplex order: the real part of bin k is at k, and its imaginary part at `Size - k`.
template <class Set>
class real_fft {
  using v = lanes<Set>;
  using floats = typename v::floats;

 public:
  template <std::size_t Size>
  using line = std::array<floats, Size>;

  /// Of the signal whose elements are `load(first)`, `load(first + step)` and so on.
  template <std::size_t Size>
  static line<Size> forward(const auto& load, std::size_t first = 0, std::size_t step = 1) {
    constexpr std::size_t half = Size / 2;
    if constexpr (Size == 1) {
      return {load(first)};
    } else {
      const line<half> even = forward<half>(load, first, 2 * step);
      const line<half> odd = forward<half>(load, first + step, 2 * step);
      line<Size> x;
      x[0] = even[0] + odd[0];
      x[half] = even[0] - odd[0];
      if constexpr (Size >= 4) {
        x[half / 2] = even[half / 2];
        x[Size - half / 2] = -odd[half / 2];
      }
#pragma GCC unroll 8
      for (std::size_t k = 1; k != half / 2 && half > 1; ++k) {
        const auto [real, imaginary] = turned<Size>(odd[k], odd[half - k], Size - k);
        x[k] = even[k] + real;
        x[Size - k] = even[half - k] + imaginary;
        x[half - k] = even[k] - real;
        x[half + k] = imaginary - even[half - k];
      }
      return x;
    }
  }

  /// Calls `store(index, element)` for the signal times `Size`.
  template <std::size_t Size>
  static void inverse(const line<Size>& x, const auto& store, std::size_t first = 0, std::size_t step = 1) {
    constexpr std::size_t half = Size / 2;
    if constexpr (Size == 1) {
      store(first, x[0]);
    } else {
      line<half> even;
      line<half> odd;
      even[0] = x[0] + x[half];
      odd[0] = x[0] - x[half];
      if constexpr (Size >= 4) {
        even[half / 2] = x[half / 2] + x[half / 2];
        odd[half / 2] = x[Size - half / 2] * floats(-2.0F);
      }
#pragma GCC unroll 8
      for (std::size_t k = 1; k != half / 2 && half > 1; ++k) {
        even[k] = x[k] + x[half - k];
        even[half - k] = x[Size - k] - x[half + k];
        const auto [real, imaginary] = turned<Size>(x[k] - x[half - k], x[Size - k] + x[half + k], k);
        odd[k] = real;
        odd[half - k] = imaginary;
      }
      inverse<half>(even, store, first, 2 * step);
      inverse<half>(odd, store, first + step, 2 * step);
    }
  }

 private:
  /// A complex number times exp(2πi k / Size).
  template <std::size_t Size>
  static line<2> turned(floats real, floats imaginary, std::size_t k) {
    const float cos = cosines<Size>[k];
    const float sin = cosines<Size>[(k + Size - Size / 4) % Size];
    return {v::multiply_add(real, floats(cos), imaginary * floats(-sin)),
            v::multiply_add(imaginary, floats(cos), real * floats(sin))};
  }
};

}  // namespace graft::simd::detail
