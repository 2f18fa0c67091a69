#pragma once

#include <graft/simd/dense/epilogue.hpp>
#include <graft/simd/kernels/math.hpp>
#include <graft/simd/kernels/ragged.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace graft::simd::detail {

/// Calls `visit(t, row, column, lanes)` for each vector of a block whose last column of vectors has `last`
/// lanes. Unless the loop is unrolled, g++ -O2 keeps the block in memory.
template <class Set, std::size_t Rows, std::size_t Vectors, class Visit>
[[gnu::always_inline]] inline void for_each_vector(std::size_t last, Visit visit) {
  constexpr std::size_t width = lanes<Set>::width;
#pragma GCC unroll 32
  for (std::size_t t = 0; t < Rows * Vectors; ++t)
    visit(t, t / Vectors, t % Vectors * width, t % Vectors == Vectors - 1 ? last : width);
}

/// The epilogue of float sums.
template <class Set>
class float_finish {
  using v = lanes<Set>;
  using edge = ragged<Set>;
  using floats = typename v::floats;

 public:
  /// Does all but the curve to a block of sums in registers, and stores it.
  template <std::size_t Rows, std::size_t Vectors>
  static void store(std::array<floats, Rows * Vectors>& sums, const epilogue& e, std::size_t row,
                    std::size_t column, std::size_t last) {
    const std::size_t stride = e.stride;
    const std::size_t origin = row * stride + column;
    const auto each = [last](auto visit) { for_each_vector<Set, Rows, Vectors>(last, visit); };
    if (e.bias != nullptr) {
      const float* bias = e.bias + column;
      each([&](auto t, auto /*i*/, auto j, auto count) { sums[t] += edge::load(bias + j, count); });
    }
    if (e.residual != nullptr) {
      const float* residual = static_cast<const float*>(e.residual) + origin;
      each([&](auto t, auto i, auto j, auto count) {
        sums[t] += edge::load(residual + i * stride + j, count);
      });
    }
    if (e.applied.is_limited) {
      const floats low(e.applied.low);
      const floats high(e.applied.high);
      each([&](auto t, auto... /*place*/) { sums[t] = math<Set>::clip(sums[t], low, high); });
    }
    float* output = static_cast<float*>(e.output) + origin;
    each([&](auto t, auto i, auto j, auto count) { edge::store(sums[t], output + i * stride + j, count); });
  }

  /// Applies the curve to what was just stored. A curve needs the registers that the sums had.
  static void bend(const epilogue& e, region place) {
    if (e.applied.shape == curve::none) return;
    bend(e.applied, static_cast<float*>(e.output) + place.row * e.stride + place.column, e.stride, place.rows,
         place.columns);
  }

  [[gnu::noinline, gnu::flatten]] static void bend(const activation& applied, float* block,
                                                   std::size_t stride, std::size_t rows,
                                                   std::size_t columns) {
    const auto map = [&](auto function) {
      for (float* row = block; rows > 0; --rows, row += stride) {
        std::size_t j = 0;
        for (; j + v::width <= columns; j += v::width) function(v::load(row + j)).store_unaligned(row + j);
        if (j < columns) edge::store(function(edge::load(row + j, columns - j)), row + j, columns - j);
      }
    };
    const floats zero(0.0F);
    switch (applied.shape) {
      case curve::none: return;
      case curve::gelu: return map([](floats x) { return math<Set>::gelu(x); });
      case curve::gelu_tanh: return map([](floats x) { return math<Set>::gelu_tanh(x); });
      case curve::silu: return map([](floats x) { return x * math<Set>::sigmoid(x); });
      case curve::hard_swish:
        return map([&](floats x) {
          return x * math<Set>::clip(x * floats(1.0F / 6) + floats(0.5F), zero, floats(1.0F));
        });
      case curve::leaky_relu:
        return map(
            [&, slope = floats(applied.slope)](floats x) { return xsimd::select(x < zero, slope * x, x); });
    }
  }
};

}  // namespace graft::simd::detail
