#pragma once

#include <graft/simd/detail/kernels/integer_finish.hpp>
#include <graft/simd/detail/kernels/tile_loop.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace graft::simd::detail {

/// What `tile_loop` and `depthwise_filter` need to know to sum products of 16-bit pairs, or of four bytes.
template <class Set, std::size_t PerWord>
struct integer_words {
  using v = lanes<Set>;
  using edge = ragged<Set>;
  using int32s = typename v::int32s;
  // With xsimd's type, with VNNI's intrinsics, or if it could see where the sums come from or go to, g++ 12
  // would copy each to another register and back at every step.
  using vector = typename builtin_vector<std::int32_t, v::width>::type;
  static constexpr std::size_t per_word = PerWord;

  /// Reads a code into the low half of each lane. The weights' high halves are 0, so what is in its own is
  /// lost.
  struct reader : code_reader<Set> {
    using element = std::byte;
    explicit reader(code_format format) : code_reader<Set>{format} {}
    [[nodiscard]] vector read(const std::byte* from, std::size_t count) const {
      return from_batch(this->centred(from, count));
    }
  };

  static vector zero() { return edge::opaque(vector{}); }
  static vector load(const void* from, std::size_t count = v::width) {
    return from_batch(edge::load(from, count));
  }

  static vector broadcast(const std::byte* from) {
    std::int32_t word = 0;
    std::memcpy(&word, from, sizeof word);
    return vector{} + word;
  }

  /// Adds the dot product of each lane's words. xsimd has no such operation.
  static vector multiply_add(vector a, vector b, vector sum) {
#if defined(__AVX512VNNI__)
    if constexpr (std::is_same_v<Set, avx512_vnni>) {
      if constexpr (per_word == 4) asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
      if constexpr (per_word == 2) asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
      return sum;
    }
#endif
    const int32s products =
        pair_products(edge::template bits_as<int32s>(a), edge::template bits_as<int32s>(b));
    return sum + from_batch(products);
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
    constexpr std::size_t width = Vectors * v::width;
    alignas(cache_line_size) std::array<float, Rows * width> block;
    for_each_vector<Set, Rows, Vectors>(0, [&](auto t, auto... /*place*/) {
      const vector sum = sums[t];
      std::memcpy(&block[t * v::width], &sum, sizeof sum);
    });
    const region place{row, column, Rows, columns};
    if (e.integer->output == stored_as::sums) return copy_sums(block.data(), width, e, place);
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

  static int32s pair_products(int32s a, int32s b) {
#if defined(__AVX512BW__)
    if constexpr (v::width == 16) return _mm512_madd_epi16(a, b);
#endif
#if defined(__AVX2__)
    if constexpr (v::width == 8) return _mm256_madd_epi16(a, b);
#endif
#if defined(__x86_64__)
    if constexpr (v::width == 4) return _mm_madd_epi16(a, b);
#else
    const int16x8_t x = vreinterpretq_s16_s32(a);
    const int16x8_t y = vreinterpretq_s16_s32(b);
    return vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#endif
  }

  [[gnu::noinline]] static void copy_sums(const float* sums, std::size_t stride, const epilogue& e,
                                          const region& place) {
    for (std::size_t i = 0; i < place.rows; ++i) {
      std::memcpy(static_cast<std::int32_t*>(e.output) + (place.row + i) * e.stride + place.column,
                  sums + i * stride, place.columns * sizeof(std::int32_t));
    }
  }
};

}  // namespace graft::simd::detail
