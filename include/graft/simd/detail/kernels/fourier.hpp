#pragma once

#include <graft/simd/detail/kernels/lanes.hpp>
#include <graft/simd/detail/tables/fourier.hpp>

#include <cstddef>
#include <cstring>

namespace graft::simd::detail {

template <class Set>
class stockham {
  static constexpr std::size_t width = lanes<Set>::width / 2;
  using doubles = typename builtin_vector<double, width>::type;

 public:
  static constexpr fourier_kernels described() { return {width, pass}; }

 private:
  [[gnu::flatten]] static void pass(const fourier_pass& given) {
    const fourier_pass p = given;  // A copy, since a vector store may alias anything.
    const std::size_t part = p.length / p.radix;
    for (std::size_t first = 0; first < part; first += p.stride) {
      for (std::size_t i = first; i < first + p.stride; ++i) {
        const auto input = [&](std::size_t j) { return load(p.from, i + j * part); };
        const auto output = [&](std::size_t k, complex sum) {
          store(turned(sum, p.roots, k * first), p.to, i + (p.radix - 1) * first + k * p.stride);
        };
        if (p.radix == 4) {
          butterfly(input, output);
          continue;
        }
        for (std::size_t k = 0; k < p.radix; ++k) {
          complex sum = input(0);
          for (std::size_t j = 1, root = k; j < p.radix; ++j, root += k - (root + k < p.radix ? 0 : p.radix))
            sum = sum + turned(input(j), p.roots, root * part);
          output(k, sum);
        }
      }
    }
  }

  struct complex {
    doubles real;
    doubles imaginary;

    complex operator+(complex other) const { return {real + other.real, imaginary + other.imaginary}; }
    complex operator-(complex other) const { return {real - other.real, imaginary - other.imaginary}; }
  };

  static complex load(const double* signal, std::size_t i) {
    complex x;
    std::memcpy(&x.real, signal + 2 * i * width, sizeof x.real);
    std::memcpy(&x.imaginary, signal + (2 * i + 1) * width, sizeof x.imaginary);
    return x;
  }
  static void store(complex x, double* signal, std::size_t i) {
    std::memcpy(signal + 2 * i * width, &x.real, sizeof x.real);
    std::memcpy(signal + (2 * i + 1) * width, &x.imaginary, sizeof x.imaginary);
  }

  static complex turned(complex x, const double* roots, std::size_t k) {
    const double cos = roots[2 * k];
    const double sin = roots[2 * k + 1];
    return {x.real * cos - x.imaginary * sin, x.imaginary * cos + x.real * sin};
  }

  static void butterfly(const auto& input, const auto& output) {
    const complex even_sum = input(0) + input(2);
    const complex even_difference = input(0) - input(2);
    const complex odd_sum = input(1) + input(3);
    const complex odd_difference = input(1) - input(3);
    const complex quarter_back{odd_difference.imaginary, -odd_difference.real};
    output(0, even_sum + odd_sum);
    output(1, even_difference + quarter_back);
    output(2, even_sum - odd_sum);
    output(3, even_difference - quarter_back);
  }
};

template <class Set>
const fourier_kernels& fourier_kernels::of() {
  static constexpr fourier_kernels table = stockham<Set>::described();
  return table;
}

}  // namespace graft::simd::detail
