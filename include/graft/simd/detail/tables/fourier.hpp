#pragma once

#include <cstddef>

namespace graft::simd::detail {

/// One pass of Stockham's FFT, on a signal in each lane. An element is a vector of real parts and then one of
/// imaginary parts.
struct fourier_pass {
  const double* from;
  double* to;
  std::size_t length;
  std::size_t radix;
  std::size_t stride;   ///< The product of the radices before.
  const double* roots;  ///< exp(-2πik / length), as pairs.
};

struct fourier_kernels {
  std::size_t width;  ///< Of a vector.
  void (*pass)(const fourier_pass&);

  template <class Set>
  static const fourier_kernels& of();
};

}  // namespace graft::simd::detail
