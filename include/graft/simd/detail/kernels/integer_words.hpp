#pragma once

#include <graft/simd/detail/kernels/dot_products.hpp>
#include <graft/simd/detail/kernels/integer_finish.hpp>
#include <graft/simd/detail/kernels/tile_loop.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace graft::simd::detail {

/// What `tile_loop` needs to know to sum products of 16-bit pairs, or of four bytes.
template <class Set, std::size_t PerWord>
struct integer_words {
  using v = lanes<Set>;
  using edge = ragged<Set>;
  using dot = dot_products<Set>;
  using int32s = typename v::int32s;
  // If it could see where the sums come from or go to, g++ 12 would copy each at every step.
  using vector = typename dot::vector;
  static constexpr std::size_t per_word = PerWord;
  static constexpr std::int32_t left_bias =
      PerWord == 4 && Set::bytes == byte_products::signed_quads ? 128 : 0;

  static vector load(const void* from, std::size_t count = v::width) {
    return from_batch(edge::load(from, count));
  }

  static vector broadcast(const std::byte* from) {
    std::int32_t word = 0;
    std::memcpy(&word, from, sizeof word);
    return vector{} + (left_bias != 0 ? word ^ ~0x7f7f7f7f : word);
  }

  static vector multiply_add(vector a, vector b, vector sum) {
    if constexpr (per_word == 4) {
      return dot::add_quads(sum, a, b);
    } else {
      return dot::add_pairs(sum, a, b);
    }
  }

  template <std::size_t Rows, std::size_t Vectors>
  static void start(std::array<vector, Rows * Vectors>& sums, const panel_product& p, std::size_t row) {
    const epilogue& e = *p.finish;
    fetch_next<Rows, Vectors>(e.output, e.integer->output, p, row);
    fetch_next<Rows, Vectors>(e.residual, e.integer->residual, p, row);
    static constexpr std::array<std::int32_t, Vectors * v::width> zeros{};
    const std::int32_t* offsets = e.integer->offsets;
    offsets = offsets != nullptr ? offsets + p.place.column : zeros.data();
    for_each_vector<Set, Rows, Vectors>(
        0, [&](auto t, auto /*i*/, auto j, auto /*count*/) { sums[t] = edge::opaque(load(offsets + j)); });
  }

  template <std::size_t Rows, std::size_t Vectors>
  static void finish(std::array<vector, Rows * Vectors>& sums, const epilogue& e, std::size_t row,
                     std::size_t column, std::size_t columns) {
    for_each_vector<Set, Rows, Vectors>(0,
                                        [&](auto t, auto... /*place*/) { sums[t] = edge::opaque(sums[t]); });
    if (integer_finish<Set>::is_plain(e)) {
      std::array<typename v::floats, Rows * Vectors> x;
      for_each_vector<Set, Rows, Vectors>(0, [&](auto t, auto... /*place*/) {
        x[t] = edge::to_floats(edge::template bits_as<int32s>(sums[t]));
      });
      return integer_finish<Set>::template store_plain<Rows, Vectors>(x, e, row, column,
                                                                      columns - (Vectors - 1) * v::width);
    }
    if (e.integer->output != stored_as::sums)
      return store_any<Rows, Vectors>(sums, e, {row, column, Rows, columns});
    for_each_vector_at<Set, Rows, Vectors>(
        static_cast<std::int32_t*>(e.output) + row * e.stride + column, e.stride,
        columns - (Vectors - 1) * v::width, [&](auto t, auto at, auto count) {
          edge::store(edge::template bits_as<typename v::floats>(sums[t]), at, count);
        });
  }

  template <std::size_t Rows, std::size_t Vectors>
  static void store_any(const std::array<vector, Rows * Vectors>& sums, const epilogue& e,
                        const region& place) {
    constexpr std::size_t width = Vectors * v::width;
    alignas(cache_line_size) std::array<float, Rows * width> block;
    for_each_vector<Set, Rows, Vectors>(0, [&](auto t, auto... /*place*/) {
      const vector sum = sums[t];
      std::memcpy(&block[t * v::width], &sum, sizeof sum);
    });
    integer_finish<Set>::template store<Vectors>(block.data(), e, place);
  }

 private:
  template <std::size_t Rows, std::size_t Vectors>
  [[gnu::always_inline]] static void fetch_next(const void* matrix, stored_as form, const panel_product& p,
                                                std::size_t row) {
    if (form == stored_as::codes) return fetch_next_tile<Set, Rows, Vectors, 1>(matrix, p, row);
    fetch_next_tile<Set, Rows, Vectors, word_size>(matrix, p, row);
  }

  static vector from_batch(auto batch) {
    vector words;
    std::memcpy(&words, &batch.data, sizeof words);
    return words;
  }
};

}  // namespace graft::simd::detail
