#pragma once

#include <graft/simd/detail/dense/epilogue.hpp>
#include <graft/simd/detail/kernels/blocks.hpp>
#include <graft/simd/detail/kernels/math.hpp>
#include <graft/simd/detail/kernels/ragged.hpp>

#include <array>
#include <cstddef>

namespace graft::simd::detail {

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
      for_each_vector_at<Set, Rows, Vectors>(
          static_cast<const float*>(e.residual) + origin, stride, last,
          [&](auto t, auto at, auto count) { sums[t] += edge::load(at, count); });
    }
    if (e.applied.is_limited) {
      const floats low(e.applied.low);
      const floats high(e.applied.high);
      each([&](auto t, auto... /*place*/) { sums[t] = math<Set>::clip(sums[t], low, high); });
    }
    for_each_vector_at<Set, Rows, Vectors>(
        static_cast<float*>(e.output) + origin, stride, last,
        [&](auto t, auto at, auto count) { edge::store(sums[t], at, count); });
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
        for_each_piece<Set>(columns, [&](auto j, auto count) {
          edge::store(function(edge::load(row + j, count)), row + j, count);
        });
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
