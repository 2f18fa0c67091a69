#pragma once

#include <graft/simd/detail/dense/depthwise_line.hpp>
#include <graft/simd/detail/dense/panel_product.hpp>

#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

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

  template <class Set>
  static const integer_dense_kernels& of();
};

}  // namespace graft::simd::detail
