#pragma once

#include <graft/simd/detail/byte_grid.hpp>

#include <cstddef>

namespace graft::simd::detail {

/// Element (i, j) is number `i * row_stride + j * column_stride` of `data`.
struct head_matrix {
  const std::byte* data = nullptr;
  std::size_t row_stride = 0;
  std::size_t column_stride = 0;
  bool has_bytes = false;  ///< Otherwise floats.
  byte_grid grid = {};     ///< What the bytes mean, or what `quantized` rounds the floats to.
};

/// softmax(scores)·value, where the scores are `scale`·query·keyᵀ, or `fill` where hidden, plus the bias.
/// No extent is zero.
struct attention_head {
  std::size_t queries = 0;
  std::size_t keys = 0;
  std::size_t depth = 0;    ///< Of a query and of a key.
  std::size_t width = 0;    ///< Of a value.
  head_matrix query = {};   ///< [queries, depth]
  head_matrix key = {};     ///< [keys, depth]
  head_matrix value = {};   ///< [keys, width]
  head_matrix hidden = {};  ///< [queries, keys], unless its data is null.
  head_matrix bias = {};    ///< Likewise.
  float scale = 1;
  float fill = 0;
  bool nan_to_zero = false;  ///< A softmax that is NaN counts as zeros.
  byte_grid weights = {};    ///< What `quantized` rounds the softmax to.
  float* result = nullptr;
  std::size_t result_stride = 0;
};

/// A row of the result does not depend on which other queries share the call.
struct attention_kernels {
  using function = void (*)(const attention_head&, float* scratch);

  /// In floats, for any of the functions.
  std::size_t (*scratch_size)(const attention_head&);
  function tiled;
  function quantized;
  /// Packs nothing, which suits few queries. The rows of query, key and value must be contiguous floats.
  function unpacked;

  template <class Set>
  static const attention_kernels& of();
};

}  // namespace graft::simd::detail
