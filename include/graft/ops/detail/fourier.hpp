#pragma once

#include <graft/core/tensor.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <span>

namespace graft::ops::detail {

struct complex_number {
  double real;
  double imaginary;
};

/// The discrete Fourier transform of one length, by Cooley and Tukey on its prime factors.
class fourier_transform {
 public:
  /// The inverse is not divided by the length.
  [[gnu::noinline]] fourier_transform(std::size_t length, bool inverse)
      : memory_{allocate_bytes(to_size(checked_multiply(to_int(length), 4 * sizeof(complex_number))))},
        length_{length},
        roots_{reinterpret_cast<complex_number*>(memory_.bytes.data())} {
    const double turn = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
    for (std::size_t i = 0; i < length; ++i)
      roots_[i] = {std::cos(turn * static_cast<double>(i)), std::sin(turn * static_cast<double>(i))};
  }

  /// Zeros, to be filled in before `run`.
  std::span<complex_number> fresh_signal() {
    std::fill_n(roots_ + length_, length_, complex_number{0, 0});
    return {roots_ + length_, length_};
  }

  std::span<const complex_number> run() {
    transform(roots_ + length_, 1, roots_ + 2 * length_);
    return {roots_ + 2 * length_, length_};
  }

 private:
  /// Transforms every `step`th element of `x`.
  [[gnu::noinline]] void transform(const complex_number* x, std::size_t step, complex_number* y) {
    const std::size_t n = length_ / step;
    if (n == 1) {
      *y = *x;
      return;
    }
    std::size_t radix = 2;
    while (n % radix != 0) radix = radix * radix > n ? n : radix + 1;
    const std::size_t part = n / radix;
    for (std::size_t r = 0; r < radix; ++r) transform(x + r * step, step * radix, y + r * part);

    complex_number* parts = roots_ + 3 * length_;
    std::copy_n(y, n, parts);
    for (std::size_t k = 0; k < n; ++k) {
      y[k] = parts[k % part];
      for (std::size_t r = 1; r < radix; ++r) {
        const complex_number a = parts[r * part + k % part];
        const complex_number b = roots_[r * k % n * step];
        y[k].real += a.real * b.real - a.imaginary * b.imaginary;
        y[k].imaginary += a.real * b.imaginary + a.imaginary * b.real;
      }
    }
  }

  writable_bytes memory_;  ///< The roots of unity, the signal, the spectrum, and scratch.
  std::size_t length_;
  complex_number* roots_;
};

}  // namespace graft::ops::detail
