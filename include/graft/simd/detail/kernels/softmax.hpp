#pragma once

#include <graft/simd/detail/kernels/math.hpp>
#include <graft/simd/detail/kernels/vectors.hpp>

#include <cstddef>
#include <limits>
#include <numbers>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// The passes of a softmax over one row. Each returns its result in every lane.
template <class Set>
class softmax_passes {
  using v = vectors<Set>;
  using m = math<Set>;
  using floats = typename v::floats;

 public:
  /// The greatest of `element(index, count)`. It passes over NaN, which then shows in the sum.
  template <class Element>
  static floats greatest(std::size_t size, const Element& element) {
    const floats nothing(-std::numeric_limits<float>::infinity());
    floats even = nothing;
    floats odd = nothing;
    v::for_each(size, [&](std::size_t i, auto count) {
      const floats next = m::at_least(even, v::padded(element(i, count), count, nothing));
      even = odd;  // Two chains take turns, which hides the latency.
      odd = next;
    });
    return v::across(m::at_least(even, odd), m::at_least);
  }

  static floats greatest(const float* x, std::size_t size) {
    return greatest(size, [&](std::size_t i, auto count) { return v::read(x + i, count); });
  }

  /// The sum of exp(x - top), whose terms also go to `take(index, terms, count)`.
  template <class Take>
  static floats sum_of_powers(const float* x, std::size_t size, floats top, const Take& take) {
    floats sum(0.0F);
    v::for_each(size, [&](std::size_t i, auto count) {
      const floats power =
          m::exp2_of_negative((v::read(x + i, count) - top) * floats(std::numbers::log2e_v<float>));
      take(i, power, count);
      sum += v::padded(power, count, floats(0.0F));
    });
    return v::total(sum);
  }

  static floats write_powers(const float* x, float* y, std::size_t size, floats top) {
    return sum_of_powers(x, size, top,
                         [&](std::size_t i, floats power, auto count) { v::write(y + i, power, count); });
  }
};

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
