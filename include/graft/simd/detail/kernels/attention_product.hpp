#pragma once

#include <graft/simd/detail/kernels/dot_products.hpp>
#include <graft/simd/detail/kernels/vectors.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// The products of attention, on operands that it has packed. They are made of 32-bit words: floats, or with
/// `Paired`, two 16-bit integers that are neighbours along the sum. Those hold any code less its zero point.
template <class Set, bool Paired>
class attention_product {
  using v = vectors<Set>;
  using floats = typename v::floats;
  using int32s = typename v::int32s;
  using sum = std::conditional_t<Paired, int32s, floats>;
  static constexpr std::size_t most_vectors = v::registers == 16 ? 2 : 4;
  static constexpr std::size_t most_rows = 6;

 public:
  /// B is cut into panels of this many columns, but for the last, which lie one after the other.
  static constexpr std::size_t panel = most_vectors * v::width;

  /// C[rows, columns] = A[rows, words]·B[words, columns], in floats. The rows are even in number, and the
  /// columns are whole vectors.
  struct operands {
    const float* a;
    std::size_t a_stride;
    const float* b;
    float* c;
    std::size_t c_stride;
    std::size_t rows;
    std::size_t words;
    std::size_t columns;
  };

  [[gnu::noinline, gnu::flatten]] static void multiply(const operands& all) {
    // So much of a panel stays in the first-level cache, and its integer sums cannot overflow.
    constexpr std::size_t cached_words = 96;
    for (std::size_t column = 0; column < all.columns; column += panel) {
      operands part = all;
      part.columns = all.columns - column < panel ? all.columns - column : panel;
      for (std::size_t word = 0; word < all.words; word += part.words) {
        part.words = all.words - word <= cached_words * 4 / 3 ? all.words - word : cached_words;
        part.b = all.b + column * all.words + word * part.columns;
        for (std::size_t row = 0; row < all.rows; row += most_rows) {
          part.a = all.a + row * all.a_stride + word;
          part.c = all.c + row * all.c_stride + column;
          part.rows = all.rows - row;
          fitting_tile<most_rows, most_vectors>(part, word != 0);
        }
      }
    }
  }

 private:
  template <std::size_t Rows, std::size_t Vectors>
  static void fitting_tile(const operands& part, bool accumulate) {
    if constexpr (Rows > 2 && Vectors == most_vectors) {
      if (part.rows < Rows) return fitting_tile<Rows - 2, Vectors>(part, accumulate);
    }
    if constexpr (Vectors > 1) {
      if (part.columns < Vectors * v::width) return fitting_tile<Rows, Vectors - 1>(part, accumulate);
    }
    tile<Rows, Vectors>(part, accumulate);
  }

  static floats multiply_add(const float* a, const float* b, floats c) {
    return v::multiply_add(floats(*a), v::load(b), c);
  }

  static int32s multiply_add(const float* a_word, const float* b_words, int32s c) {
    std::int32_t word = 0;
    std::memcpy(&word, a_word, sizeof word);
    using dot = dot_products<Set>;
    using vector = typename dot::vector;
    return dot::template as<typename int32s::register_type>(
        dot::add_pairs(dot::template as<vector>(c.data), vector{} + word,
                       dot::template as<vector>(v::as_int32s(b_words).data)));
  }

  static floats as_floats(floats x) { return x; }
  static floats as_floats(int32s x) { return xsimd::to_float(x); }

  // Unless told to unroll, g++ -O2 keeps the sums in memory.
  template <std::size_t Rows, std::size_t Vectors>
  [[gnu::noinline, gnu::flatten]] static void tile(const operands& given, bool accumulate) {
    const operands part = given;  // A copy, since a vector store may alias anything.
    std::array<sum, Rows * Vectors> sums;
#pragma GCC unroll 24
    for (std::size_t t = 0; t < Rows * Vectors; ++t) sums[t] = sum(typename sum::value_type{});
    const float* b = part.b;
    for (const float* a = part.a; a != part.a + part.words; ++a, b += Vectors * v::width) {
#pragma GCC unroll 24
      for (std::size_t t = 0; t < Rows * Vectors; ++t)
        sums[t] = multiply_add(a + t / Vectors * part.a_stride, b + t % Vectors * v::width, sums[t]);
    }
#pragma GCC unroll 24
    for (std::size_t t = 0; t < Rows * Vectors; ++t) {
      float* c = part.c + t / Vectors * part.c_stride + t % Vectors * v::width;
      (accumulate ? v::load(c) + as_floats(sums[t]) : as_floats(sums[t])).store_unaligned(c);
    }
  }
};

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
