#pragma once

#include <graft/simd/detail/kernels/code_writer.hpp>
#include <graft/simd/detail/kernels/math.hpp>
#include <graft/simd/detail/kernels/quantizer.hpp>
#include <graft/simd/detail/kernels/vectors.hpp>
#include <graft/simd/detail/tables/elementwise.hpp>

#include <cstddef>
#include <cstdint>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// Gives the very codes that dequantizing, adding and quantizing would, mostly by two multiply-adds.
template <class Set>
class code_addition {
  using v = vectors<Set>;
  using floats = typename v::floats;
  using int32s = typename v::int32s;

 public:
  [[gnu::flatten]] static void run(const code_sum& sum) {
    if (sum.a_grid.is_signed || sum.b_grid.is_signed) return add<true>(sum);
    add<false>(sum);
  }

 private:
  /// Here all codes count from the lowest, and so do zero points.
  static float origin_of(byte_grid grid) { return grid.zero_point + (grid.is_signed ? 128.0F : 0.0F); }

  template <bool AnySigned>
  static floats read(const std::uint8_t* codes, byte_grid grid, std::size_t count) {
    const int32s bits = v::widen(codes, count);
    return xsimd::to_float(AnySigned ? bits ^ int32s(grid.is_signed ? 128 : 0) : bits);
  }

  /// Keeps the compiler from fusing a product into the sum that follows, which would round differently.
  static floats rounded(floats product) {
    asm("" : "+m"(product.data));
    return product;
  }

  template <bool AnySigned>
  static void add(const code_sum sum) {
    const float a_factor = sum.a_grid.scale / sum.grid.scale;
    const float b_factor = sum.b_grid.scale / sum.grid.scale;
    const floats shift(origin_of(sum.grid) - origin_of(sum.a_grid) * a_factor -
                       origin_of(sum.b_grid) * b_factor);
    // Between them, the two ways round fewer than twelve times at the size of the largest term.
    const float error = 12 * 0x1p-24F * 255 * (a_factor + b_factor + 1);
    const auto is_ordinary = [](float scale) { return scale > 0x1p-60F && scale < 0x1p60F; };
    const bool can_estimate =
        is_ordinary(sum.a_grid.scale) && is_ordinary(sum.b_grid.scale) && is_ordinary(sum.grid.scale);
    const code_writer<Set> writer{sum.grid.is_signed, can_estimate ? error : 1,
                                  static_cast<std::uint8_t>(sum.relu ? origin_of(sum.grid) : 0)};
    const quantizer<Set> code{floats(sum.grid.scale), floats(sum.grid.zero_point), sum.grid.is_signed};
    writer.write(
        sum.result, sum.size,
        [&](std::size_t i) {
          return v::multiply_add(
              read<AnySigned>(sum.a + i, sum.a_grid, v::width), floats(a_factor),
              v::multiply_add(read<AnySigned>(sum.b + i, sum.b_grid, v::width), floats(b_factor), shift));
        },
        [&](std::size_t i, std::size_t count) {
          const auto value = [&](const std::uint8_t* codes, byte_grid grid) {
            return rounded((read<AnySigned>(codes + i, grid, count) - floats(origin_of(grid))) *
                           floats(grid.scale));
          };
          const floats total = value(sum.a, sum.a_grid) + value(sum.b, sum.b_grid);
          return code(sum.relu ? math<Set>::relu(total) : total);
        });
  }
};

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
