#pragma once

#include <graft/simd/detail/kernels/blocks.hpp>
#include <graft/simd/detail/kernels/byte_sums.hpp>
#include <graft/simd/detail/kernels/float_finish.hpp>
#include <graft/simd/detail/kernels/halves.hpp>
#include <graft/simd/detail/kernels/vectors.hpp>
#include <graft/simd/detail/tables/block_product.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

template <class Set>
class block_rounding {
  using v = vectors<Set>;
  using edge = ragged<Set>;
  using floats = typename v::floats;
  using int32s = typename v::int32s;
  static constexpr std::size_t parts = rounded_block::size / v::width;

 public:
  [[gnu::flatten]] static void run(const float* rows, std::size_t depth, rounded_tile to) {
    for (std::size_t row = 0; row < to.rows; ++row, rows += depth) {
      rounded_block* block = to.blocks + row;
      std::size_t k = 0;
      for (; k + rounded_block::size <= depth; k += rounded_block::size, block += to.rows)
        round(rows + k, *block);
      if (k == depth) continue;
      std::array<float, rounded_block::size> rest{};
      std::memcpy(rest.data(), rows + k, (depth - k) * sizeof(float));
      round(rest.data(), *block);
    }
  }

 private:
  static floats as_floats(int32s x) { return edge::template bits_as<floats>(x); }
  static int32s as_bits(floats x) { return edge::template bits_as<int32s>(x); }

  static void round(const float* x, rounded_block& to) {
    // As integers, magnitudes keep their order, and NaN comes after infinity.
    int32s magnitudes(0);
#pragma GCC unroll 8
    for (std::size_t i = 0; i < parts; ++i)
      magnitudes = xsimd::max(magnitudes, v::as_int32s(x + i * v::width) & int32s(0x7fffffff));
    const floats top = v::across(as_floats(magnitudes), [](floats a, floats b) {
      return as_floats(xsimd::max(as_bits(a), as_bits(b)));
    });
    constexpr std::int32_t infinity = 0x7f800000;
    const std::int32_t top_bits = __builtin_bit_cast(std::int32_t, v::first(top));
    const float scale = top_bits >= infinity
                            ? __builtin_bit_cast(float, infinity | 0x400000)
                            : std::max(v::first(top) * (1.0F / 127), std::numeric_limits<float>::min());
    const floats inverse(1 / scale);
    std::array<int32s, parts> codes;
    int32s sum(0);
#pragma GCC unroll 8
    for (std::size_t i = 0; i < parts; ++i)
      sum -= codes[i] = xsimd::nearbyint_as_int(v::load(x + i * v::width) * inverse);
    store(codes, to.codes.data());
    const floats all =
        v::across(as_floats(sum), [](floats a, floats b) { return as_floats(as_bits(a) + as_bits(b)); });
    to.scale = scale;
    to.negated_sum = __builtin_bit_cast(std::int32_t, v::first(all));
  }

  static void store(const std::array<int32s, parts>& codes, std::int8_t* to) {
#if defined(__AVX2__)
    if constexpr (v::width == 8) {
      const __m256i bytes =
          _mm256_packs_epi16(_mm256_packs_epi32(codes[0], codes[1]), _mm256_packs_epi32(codes[2], codes[3]));
      const __m256i ordered = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
      return static_cast<void>(std::memcpy(to, &ordered, sizeof ordered));
    }
#endif
#pragma GCC unroll 8
    for (std::size_t i = 0; i < parts; ++i)
      edge::template store_narrowed<std::int8_t>(codes[i], to + i * v::width, v::width);
  }
};

/// A block's products are summed exactly, in integers, and each such sum is scaled and added in floats. So a
/// row's result does not depend on the rows beside it.
template <class Set, std::size_t Bits>
class block_multiplier {
  using v = lanes<Set>;
  using edge = ragged<Set>;
  using dot = byte_sums<Set, Bits>;
  using floats = typename v::floats;
  using vector = typename dot::vector;
  static constexpr std::size_t group_columns = block_weights::strips * v::width;
  /// The bytes of a strip that meet one rounded block.
  static constexpr std::size_t strip_step = rounded_block::size * Bits / 8 * v::width;
  /// In bytes. The processor's own prefetcher stops at each page.
  static constexpr std::size_t look_ahead = 8192;

 public:
  static constexpr std::size_t tile_rows = v::registers == 16 ? 4 : 6;

  [[gnu::flatten]] static void run(const block_product& p) {
    for (std::size_t row = 0; row < p.place.rows; row += tile_rows) fitting_tiles<tile_rows>(p, row);
    if (!p.is_gated) float_finish<Set>::bend(*p.finish, p.place);
  }

 private:
  template <std::size_t Rows>
  static void fitting_tiles(const block_product& p, std::size_t row) {
    if constexpr (Rows > 1) {
      if (p.place.rows - row < Rows) return fitting_tiles<Rows - 1>(p, row);
    }
    constexpr std::size_t strips =
        Rows * 16 <= v::registers ? block_weights::strips : (v::registers == 16 ? 1 : 2);
    for (std::size_t strip = 0; strip < block_weights::strips && strip * v::width < p.place.columns;
         strip += strips)
      tile<Rows, strips>(p, row, strip);
  }

  static vector load(const void* from) {
    vector loaded;
    std::memcpy(&loaded, from, sizeof loaded);
    return loaded;
  }

  static vector broadcast(const void* from) {
    std::int32_t word = 0;
    std::memcpy(&word, from, sizeof word);
    return vector{} + word;
  }

  /// The codes that meet bytes 4 · `word` to 4 · `word` + 3 of a rounded block.
  static vector codes_at(const std::byte* strip, std::size_t word) {
    if constexpr (Bits == 8) return load(strip + word * sizeof(vector));
    return load(strip + word / 2 * sizeof(vector)) >> (word % 2 * 4) & 0x0f0f0f0f;
  }

  template <std::size_t Rows, std::size_t Strips>
  [[gnu::noinline, gnu::flatten]] static void tile(const block_product& p, std::size_t row,
                                                   std::size_t strip) {
    const block_weights right = *p.right;
    const rounded_block* left = p.left + row * right.steps;
    const std::byte* next = right.data + p.place.column / group_columns * right.group_size;
    const std::size_t first = strip * v::width;
    std::array<floats, Rows * Strips> totals;
    for_each_vector<Set, Rows, Strips>(0, [&](auto t, auto... /*place*/) { totals[t] = floats(0.0F); });

    std::array<floats, Strips> scales;
    std::array<vector, Strips> zero_points;
    const auto each_strip = [](auto visit) { for_each_vector<Set, 1, Strips>(0, visit); };
    for (std::size_t step = 0; step < right.steps;) {
      if (row == 0) fetch<3 * group_columns>(next);
      each_strip([&](auto s, auto /*row*/, auto j, auto /*count*/) {
        scales[s] = right.has_half_scales ? halves<Set>::load(next + (first + j) * 2)
                                          : v::load(next + (first + j) * 4);
      });
      next += group_columns * (right.has_half_scales ? 2 : 4);
      each_strip([&](auto s, auto /*row*/, auto j, auto /*count*/) {
        zero_points[s] = right.has_zero_points
                             ? __builtin_bit_cast(vector, edge::load_bytes(next + first + j, v::width).data)
                             : vector{} + (1 << (Bits - 1));
      });
      next += right.has_zero_points ? group_columns : 0;
      for (const std::size_t end = std::min(right.steps, step + right.steps_per_scale); step < end; ++step) {
        if (row == 0) fetch<Strips * strip_step>(next + strip * strip_step);
        add_block<Rows, Strips>(totals, left, next + strip * strip_step, scales, zero_points);
        left += Rows;
        next += block_weights::strips * strip_step;
      }
    }
    store<Rows, Strips>(totals, p, p.place.row + row, first);
  }

  template <std::size_t Size>
  [[gnu::always_inline]] static void fetch(const std::byte* from) {
#pragma GCC unroll 32
    for (std::size_t i = 0; i < Size; i += cache_line_size) v::prefetch(from, look_ahead + i);
  }

  template <std::size_t Rows, std::size_t Strips>
  static void add_block(std::array<floats, Rows * Strips>& totals, const rounded_block* left,
                        const std::byte* right, const std::array<floats, Strips>& scales,
                        const std::array<vector, Strips>& zero_points) {
    const auto each = [](auto visit) { for_each_vector<Set, Rows, Strips>(0, visit); };
    std::array<vector, Rows * Strips> sums;
    each([&](auto t, auto i, auto... /*place*/) {
      sums[t] = dot::start(zero_points[t % Strips], broadcast(&left[i].negated_sum));
    });
#pragma GCC unroll 8
    for (std::size_t word = 0; word < rounded_block::size / 4; ++word) {
      each([&](auto t, auto i, auto... /*place*/) {
        sums[t] = dot::add(sums[t], codes_at(right + t % Strips * strip_step, word),
                           broadcast(&left[i].codes[4 * word]));
      });
    }
    each([&](auto t, auto i, auto... /*place*/) {
      const vector sum = dot::total(sums[t], zero_points[t % Strips], broadcast(&left[i].negated_sum));
      const floats scaled =
          edge::to_floats(edge::template bits_as<typename v::int32s>(sum)) * scales[t % Strips];
      totals[t] = v::multiply_add(scaled, floats(left[i].scale), totals[t]);
    });
  }

  template <std::size_t Rows, std::size_t Strips>
  static void store(const std::array<floats, Rows * Strips>& totals, const block_product& p, std::size_t row,
                    std::size_t first) {
    const epilogue& e = *p.finish;
#pragma GCC unroll 4
    for (std::size_t s = 0; s < Strips; ++s, first += v::width) {
      if (first >= p.place.columns) break;
      const std::size_t column = p.place.column + first;
      const std::size_t count = std::min(v::width, p.place.columns - first);
      std::array<floats, Rows> sums;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < Rows; ++i) sums[i] = totals[i * Strips + s];
      if (!p.is_gated) {
        float_finish<Set>::template store<Rows, 1>(sums, e, row, column, count);
        continue;
      }
      const floats bias = e.bias != nullptr ? edge::load(e.bias + column, count) : floats(0.0F);
      for_each_vector_at<Set, Rows, 1>(static_cast<float*>(e.output) + row * e.stride + column, e.stride,
                                       count, [&](auto t, auto at, auto /*count*/) {
                                         edge::store((sums[t] + bias) * edge::load(at, count), at, count);
                                       });
    }
  }
};

template <class Set>
const block_product_kernels& block_product_kernels::of() {
  static constexpr block_product_kernels table{vectors<Set>::width, block_multiplier<Set, 4>::tile_rows,
                                               block_rounding<Set>::run, block_multiplier<Set, 4>::run,
                                               block_multiplier<Set, 8>::run};
  return table;
}

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
