#pragma once

#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// The keys or the values of one head of one sequence, in pages of a fixed number of tokens. A page has keys
/// as [size, tokens], so that a vector holds many of them, and values as [tokens, padded size].
struct cache_line {
  static constexpr std::size_t page_tokens = 64;
  static constexpr std::size_t padding = 16;  ///< A value's size is rounded up to a multiple.

  std::byte* const* pages;
  std::size_t offset;  ///< In each page, in bytes.
  std::size_t size;
  bool has_halves;  ///< Otherwise floats.

  static constexpr std::size_t padded(std::size_t size) { return (size + padding - 1) / padding * padding; }
  [[nodiscard]] std::size_t page_size() const { return page_tokens * padded(size) * (has_halves ? 2 : 4); }
};

/// One query. Its bias and its mask are null if there are none.
struct cached_query {
  const float* query;
  const float* bias;
  const std::byte* hidden;
  float* result;
};

/// As `attention_head`, for some queries that share their keys and values.
struct cached_attention {
  static constexpr std::size_t most_queries = 24;

  cache_line key;
  cache_line value;
  std::size_t keys;
  const cached_query* queries;
  std::size_t count;
  std::size_t bias_step;  ///< 1, or 0 if one element stands for all keys.
  std::size_t hidden_step;
  float scale;
  float fill;
  bool nan_to_zero;

  /// Rows a power of two apart would share cache sets.
  [[nodiscard]] std::size_t score_stride() const {
    return (keys / cache_line::page_tokens + 1) * cache_line::page_tokens + cache_line::padding;
  }
  /// In floats.
  [[nodiscard]] std::size_t scratch_size() const {
    return most_queries * (score_stride() + key.size + cache_line::padded(value.size));
  }
};

/// y = x·cos + (-x₂, x₁)·sin, for the halves x₁ and x₂ of a row.
struct rotation {
  const float* x;
  const float* cos;
  const float* sin;
  float* y;
  std::size_t half;
  std::size_t second_angles;  ///< Where those of the second half start.
};

struct decoding_kernels {
  using appender = void (*)(const cache_line&, std::size_t first, const float* rows, std::size_t count);

  appender append_keys;
  appender append_values;
  /// A query's result does not depend on the others in the call.
  void (*attend)(const cached_attention&, float* scratch);
  void (*rotate)(const rotation&);

  template <class Set>
  static const decoding_kernels& of();
};

}  // namespace graft::simd::detail
