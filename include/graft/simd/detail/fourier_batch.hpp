#pragma once

#include <graft/simd/detail/tables/fourier.hpp>
#include <graft/simd/isa.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/fourier.hpp>
#endif

#include <cmath>
#include <cstddef>
#include <numbers>
#include <utility>
#include <vector>

namespace graft::simd::detail {

/// Forward Fourier transforms of one length, as many at a time as a vector has lanes. Signals and spectra are
/// [length, 2, width]. The work for each element is the sum of the length's prime factors.
///
/// In float, the faint bins of a steady signal would cancel to exactly 0, and models that take a phase as
/// atan(imaginary / real) would give NaN.
class fourier_batch {
 public:
  [[gnu::noinline]] explicit fourier_batch(std::size_t length) : length_{length} {
    for (std::size_t k = 0; k < length; ++k) {
      const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length);
      roots_.push_back(std::cos(angle));
      roots_.push_back(std::sin(angle));
    }
    for (; length > 1 && length % 4 == 0; length /= 4) radices_.push_back(4);
    for (std::size_t radix = 2; length > 1; ++radix) {
      for (; length % radix == 0; length /= radix) radices_.push_back(radix);
    }
  }

  [[nodiscard]] std::size_t length() const { return length_; }
  [[nodiscard]] std::size_t width() const { return kernels_->width; }
  /// In doubles, of the signals.
  [[nodiscard]] std::size_t size() const { return 2 * length_ * width(); }

  /// `signals` has room for twice their size. Returns the half that holds the spectra.
  const double* run(double* signals) const {
    double* other = signals + size();
    std::size_t stride = 1;
    for (const std::size_t radix : radices_) {
      kernels_->pass({signals, other, length_, radix, stride, roots_.data()});
      std::swap(signals, other);
      stride *= radix;
    }
    return signals;
  }

 private:
  const fourier_kernels* kernels_ = &active<fourier_kernels>();
  std::size_t length_;
  std::vector<double> roots_;
  std::vector<std::size_t> radices_;
};

}  // namespace graft::simd::detail
