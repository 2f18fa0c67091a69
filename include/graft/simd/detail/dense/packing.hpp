#pragma once

#include <graft/simd/detail/dense/packed_matrix.hpp>
#include <graft/simd/detail/tables/dense.hpp>
#include <graft/simd/detail/tables/integer_dense.hpp>
#include <graft/simd/isa.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/dense.hpp>
#include <graft/simd/detail/kernels/integer_dense.hpp>
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace graft::simd::detail {

/// Weights as a model stores them, at any alignment: [filters, channels, taps], or [channels, filters].
struct stored_weights {
  const std::byte* data;
  std::size_t filters;
  std::size_t channels;  ///< Of each group.
  bool filters_first = true;
  std::size_t groups = 1;
  std::size_t taps = 1;
  std::size_t adjacent_taps = 1;  ///< How many taps in a row read memory that has no gaps.

  [[nodiscard]] std::size_t filter_length() const { return channels * taps; }
  [[nodiscard]] packed_matrix::layout layout() const {
    return {groups, filters / groups, taps / adjacent_taps, adjacent_taps * channels};
  }
};

/// Transposes a [rows, columns] matrix whose elements have `Size` bytes.
template <std::size_t Size>
void transpose_elements(const std::byte* from, std::size_t rows, std::size_t columns, std::byte* to) {
  for (std::size_t column = 0; column < columns; ++column) {
#pragma GCC unroll 4
    for (std::size_t row = 0; row < rows; ++row)
      std::memcpy(to + (column * rows + row) * Size, from + (row * columns + column) * Size, Size);
  }
}

/// Writes the panel of some filters, each as [taps, channels].
inline void pack_float_panel(const stored_weights& w, std::size_t first, std::size_t count,
                             std::byte* panel) {
  const auto& kernels = active<dense_kernels>();
  const std::size_t length = w.filter_length();
  if (!w.filters_first)
    return kernels.pack_rows({w.data + first * sizeof(float), w.filters * sizeof(float), length, count},
                             panel);
  const std::size_t size = length * sizeof(float);
  const std::byte* filters = w.data + first * size;
  if (w.taps == 1) return kernels.pack_columns({filters, size, length, count}, panel);
  const writable_bytes reordered = allocate_bytes(count * size);
  for (std::size_t i = 0; i < count; ++i)
    transpose_elements<sizeof(float)>(filters + i * size, w.channels, w.taps, &reordered.bytes[i * size]);
  kernels.pack_columns({reordered.bytes.data(), size, length, count}, panel);
}

/// Whether there are so few filters, and such long ones, that each had better be a dot product.
inline bool is_narrow(const stored_weights& w) {
  const packed_matrix::layout shape = w.layout();
  return shape.columns <= 4 && shape.segment_length >= 16 && w.filter_length() >= 24 * shape.columns;
}

inline packed_matrix pack_floats(const stored_weights& w, thread_pool& pool) {
  if (is_narrow(w)) {
    return {active<dense_kernels>().dots, w.layout(), pool, [&](const packed_matrix::panel& panel) {
              if (w.filters_first) {
                return transpose_elements<word_size>(w.data + panel.column * w.filter_length() * word_size,
                                                     w.channels, w.taps, panel.data);
              }
              for (std::size_t k = 0; k < w.channels; ++k)
                std::memcpy(panel.data + k * word_size, w.data + (k * w.filters + panel.column) * word_size,
                            word_size);
            }};
  }
  return {active<dense_kernels>().floats, w.layout(), pool, [&](const packed_matrix::panel& panel) {
            pack_float_panel(w, panel.column, panel.columns, panel.data);
          }};
}

/// Whether codes less their zero points are signed bytes, as they are if those are the middle code.
inline bool fit_bytes(bool is_signed, std::span<const std::int32_t> zeros) {
  return std::ranges::all_of(zeros, [&](std::int32_t zero) { return zero == (is_signed ? 0 : 128); });
}

/// Packs 8-bit weights less each filter's zero point. The differences have to fit the elements of `words`.
inline packed_matrix pack_codes(const stored_weights& w, bool is_signed, std::span<const std::int32_t> zeros,
                                const arithmetic& words, thread_pool& pool) {
  const auto& kernels = active<integer_dense_kernels>();
  const packed_matrix::layout shape = w.layout();
  const std::size_t segment_size = words.words(shape.segment_length) * word_size;
  const std::size_t filter_size = shape.segments * segment_size;

  const auto from_rows = [&](const packed_matrix::panel& panel) {
    kernels.pack_codes({w.data + panel.column, w.filters, w.channels, panel.columns}, is_signed,
                       &zeros[panel.column], words.per_word, panel.data);
  };
  const auto from_filters = [&](const packed_matrix::panel& panel) {
    std::vector<std::byte> reordered(w.filter_length());
    std::vector<std::byte> centred(panel.columns * filter_size);  // Zeros fill each segment's last word.
    for (std::size_t i = 0; i < panel.columns; ++i) {
      const std::byte* filter = w.data + (panel.column + i) * w.filter_length();
      if (w.taps > 1) transpose_elements<1>(filter, w.channels, w.taps, reordered.data());
      for (std::size_t s = 0; s < shape.segments; ++s) {
        kernels.centre((w.taps > 1 ? reordered.data() : filter) + s * shape.segment_length,
                       shape.segment_length, {is_signed, zeros[panel.column + i]}, words.element_size(),
                       &centred[i * filter_size + s * segment_size]);
      }
    }
    active<dense_kernels>().pack_columns(
        {centred.data(), filter_size, filter_size / word_size, panel.columns}, panel.data);
  };
  if (w.filters_first) return {words, shape, pool, from_filters};
  return {words, shape, pool, from_rows};
}

}  // namespace graft::simd::detail
