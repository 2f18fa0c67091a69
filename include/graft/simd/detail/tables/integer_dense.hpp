#pragma once

#include <graft/simd/detail/dense/depthwise_line.hpp>
#include <graft/simd/detail/dense/panel_product.hpp>
#include <graft/simd/detail/dense/winograd_patches.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace graft::simd::detail {

/// Winograd's F(4 x 4, 3 x 3) on codes, for products of 16-bit pairs. Points lie `stride` words apart.
struct code_transforms {
  static constexpr std::size_t side = 4;
  static constexpr std::size_t points = 36;
  static constexpr std::int64_t sum_bound = 1 << 25;  ///< Results of a smaller magnitude are exact.

  void (*filters)(std::span<const std::byte> panel, void* to, std::size_t stride);
  /// The channels have to fill a vector of 16-bit integers. `padding` is a pixel of zero points.
  void (*input)(const image_patch<std::byte>&, code_format, const std::byte* padding, void* to,
                std::size_t stride);
  void (*output)(const void* from, std::size_t stride, const epilogue&, const patch_outputs&);
};

/// Products of 8-bit codes. Every sum is exact, so both kinds of word give the same answers on every set.
struct integer_dense_kernels {
  /// 16-bit integers on both sides.
  arithmetic pairs;
  /// Unsigned bytes on the left and signed ones on the right. `multiply` is null unless the set multiplies
  /// bytes.
  arithmetic quads;

  /// Subtracts the zero point from `count` codes, and writes bytes that wrap around, or 16-bit integers.
  void (*centre)(const std::byte* codes, std::size_t count, code_format, std::size_t size, std::byte* to);
  /// Makes a panel of a [depth, columns] matrix of codes, less each column's zero point.
  void (*pack_codes)(const panel_source&, bool is_signed, const std::int32_t* zeros, std::size_t per_word,
                     std::byte* panel);
  /// The weights are whole floats, less their zero point. No sum may reach 2²⁴.
  void (*depthwise)(const depthwise_line&);
  /// Null where one instruction sums four bytes.
  code_transforms winograd;

  template <class Set>
  static const integer_dense_kernels& of();
};

}  // namespace graft::simd::detail
