#pragma once

#include <graft/simd/kernels/integer_finish.hpp>
#include <graft/simd/kernels/tile_loop.hpp>
#include <graft/simd/tables/integer_dense.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace graft::simd::detail {

template <class Set, std::size_t PerWord>
struct integer_words {
  using v = lanes<Set>;
  using edge = ragged<Set>;
  using vector = typename v::int32s;
  static constexpr std::size_t per_word = PerWord;

  static vector load(const void* from) { return edge::template bits_as<vector>(v::load(from)); }

  static vector broadcast(const std::byte* from) {
    std::int32_t word = 0;
    std::memcpy(&word, from, sizeof word);
    return vector(word);
  }

  /// Adds the dot product of each lane's words. xsimd has no such operation.
  static vector multiply_add(vector a, vector b, vector sum) {
#if defined(__AVX512VNNI__)
    // With the intrinsics, g++ 12 copies every sum to another register and back.
    if constexpr (std::is_same_v<Set, avx512_vnni>) {
      if constexpr (per_word == 4) asm("vpdpbusd %2, %1, %0" : "+v"(sum.data) : "v"(a.data), "v"(b.data));
      if constexpr (per_word == 2) asm("vpdpwssd %2, %1, %0" : "+v"(sum.data) : "v"(a.data), "v"(b.data));
      return sum;
    }
#endif
    return sum + pair_products(a, b);
  }

  template <std::size_t Rows, std::size_t Vectors>
  static void start(std::array<vector, Rows * Vectors>& sums, const panel_product& p, std::size_t /*row*/) {
    const std::int32_t* offsets = p.finish->integer->offsets;
    for_each_vector<Set, Rows, Vectors>(0, [&](auto t, auto i, auto j, auto /*count*/) {
      sums[t] = i > 0                ? sums[t % Vectors]
                : offsets != nullptr ? load(offsets + p.place.column + j)
                                     : vector(0);
    });
  }

  template <std::size_t Rows, std::size_t Vectors>
  static void finish(std::array<vector, Rows * Vectors>& sums, const panel_product& p, std::size_t row) {
    constexpr std::size_t width = Vectors * v::width;
    alignas(cache_line_size) std::array<std::int32_t, Rows * width> block;
    for_each_vector<Set, Rows, Vectors>(
        0, [&](auto t, auto... /*place*/) { sums[t].store_aligned(&block[t * v::width]); });
    const region place{row, p.place.column, Rows, p.place.columns};
    if (p.finish->integer->output == stored_as::sums) return copy_sums(block.data(), width, *p.finish, place);
    integer_finish<Set>::template store<Vectors>(block.data(), width, *p.finish, place);
  }

 private:
  static vector pair_products(vector a, vector b) {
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

  [[gnu::noinline]] static void copy_sums(const std::int32_t* sums, std::size_t stride, const epilogue& e,
                                          region place) {
    for (std::size_t i = 0; i < place.rows; ++i) {
      std::memcpy(static_cast<std::int32_t*>(e.output) + (place.row + i) * e.stride + place.column,
                  sums + i * stride, place.columns * sizeof(std::int32_t));
    }
  }
};

template <class Set>
class code_movement {
  using v = lanes<Set>;
  using edge = ragged<Set>;
  using int32s = typename v::int32s;

 public:
  [[gnu::flatten]] static void centre(const std::byte* from, std::size_t count, code_format format,
                                      std::size_t size, std::byte* to) {
    if (size == 1) return shift_bytes(from, count, static_cast<std::uint8_t>(format.zero), to);
    const code_reader<Set> codes{format};
    const auto each = [&](auto store) {
      std::size_t i = 0;
      for (; i + v::width <= count; i += v::width) store(codes.centred(from + i, v::width), i, v::width);
      if (i < count) store(codes.centred(from + i, count - i), i, count - i);
    };
    if (size == 2)
      return each(
          [&](int32s x, auto i, auto n) { edge::template store_narrowed<std::int16_t>(x, to + 2 * i, n); });
    each([&](int32s x, auto i, auto n) { edge::store(edge::to_floats(x), to + 4 * i, n); });
  }

  [[gnu::flatten]] static void pack(const panel_source& given, bool is_signed, const std::int32_t* zeros,
                                    std::size_t per_word, std::byte* panel) {
    const panel_source from = given;
    const auto bits = static_cast<std::uint32_t>(32 / per_word);
    auto* to = reinterpret_cast<std::int32_t*>(panel);
    for (std::size_t k = 0; k < from.depth; k += per_word) {
      for (std::size_t j = 0; j < from.columns; j += v::width, to += v::width) {
        const std::size_t count = std::min(v::width, from.columns - j);
        const code_reader<Set> codes{is_signed, edge::template bits_as<int32s>(edge::load(zeros + j, count))};
        typename builtin_vector<std::uint32_t, v::width>::type words{}, low;
        for (std::size_t i = std::min(per_word, from.depth - k); i-- > 0;) {
          const std::byte* row = from.data + (k + i) * from.stride + j;
          v::prefetch(row, 16 * from.stride);
          const int32s centred = codes.centred(row, count);
          std::memcpy(&low, &centred.data, sizeof low);
          words = words << bits | (low & ((1U << bits) - 1));
        }
        std::memcpy(to, &words, sizeof words);
      }
    }
  }

  [[gnu::flatten]] static void requantize(const float* sums, const epilogue& e, region place) {
    constexpr std::size_t wide = 4 * v::width;
    for (std::size_t j = 0; j < place.columns;) {
      const std::size_t left = place.columns - j;
      const region part{place.row, place.column + j, place.rows,
                        left >= wide ? wide : std::min(left, v::width)};
      if (left >= wide) {
        integer_finish<Set>::template store<4>(sums + j, place.columns, e, part);
      } else {
        integer_finish<Set>::template store<1>(sums + j, place.columns, e, part);
      }
      j += part.columns;
    }
  }

 private:
  static void shift_bytes(const std::byte* from, std::size_t count, std::uint8_t zero, std::byte* to) {
    typename builtin_vector<std::uint8_t, sizeof(int32s)>::type bytes;
    std::size_t i = 0;
    for (; i + sizeof bytes <= count; i += sizeof bytes) {
      std::memcpy(&bytes, from + i, sizeof bytes);
      bytes -= zero;
      std::memcpy(to + i, &bytes, sizeof bytes);
    }
    for (; i < count; ++i) to[i] = static_cast<std::byte>(static_cast<std::uint8_t>(from[i]) - zero);
  }
};

template <class Set>
const integer_dense_kernels& integer_dense_kernels::of() {
  constexpr arithmetic quads = [] {
    if constexpr (std::is_same_v<Set, avx512_vnni>) return tile_loop<Set, integer_words<Set, 4>>::described();
    return arithmetic{};
  }();
  static constexpr integer_dense_kernels table{tile_loop<Set, integer_words<Set, 2>>::described(), quads,
                                               code_movement<Set>::centre, code_movement<Set>::pack,
                                               code_movement<Set>::requantize};
  return table;
}

}  // namespace graft::simd::detail
