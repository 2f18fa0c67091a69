#pragma once

#include <graft/simd/detail/kernels/integer_words.hpp>
#include <graft/simd/detail/tables/peaks.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace graft::simd::detail {

template <class Set>
class peak_loops {
  using v = lanes<Set>;
  using edge = ragged<Set>;

 public:
  /// On the compiler's own vectors, so that a slow spelling in the kernels would not lower their limit too.
  struct floats {
    using vector = typename builtin_vector<float, v::width>::type;
    static constexpr std::size_t per_word = 1;
    static vector multiply_add(vector a, vector b, vector sum) { return a * b + sum; }
  };
  /// At best, bytes are summed in 16 bits for as long as they like.
  struct byte_pairs {
    using dot = dot_products<Set>;
    using vector = typename dot::vector;
    static constexpr std::size_t per_word = 4;
    static vector multiply_add(vector a, vector b, vector sum) {
      return sum + dot::template as<vector>(dot::of_byte_pairs(a, b));
    }
  };
  using codes = std::conditional_t<Set::bytes == byte_products::pairs, byte_pairs,
                                   integer_words<Set, dot_products<Set>::has_quads ? 4 : 2>>;

  template <class Words>
  [[gnu::flatten]] static void multiply(std::size_t count) {
    using vector = typename Words::vector;
    constexpr std::size_t chains = v::registers * 3 / 4;  // Enough to hide the latency of each.
    std::array<vector, chains> sums;
#pragma GCC unroll 24
    for (std::size_t i = 0; i < chains; ++i) sums[i] = edge::opaque(vector{});
    vector factor = vector{} + 1;
    for (std::size_t done = 0; done < count; done += chains * v::width * Words::per_word) {
#pragma GCC unroll 24
      for (std::size_t i = 0; i < chains; ++i) {
        factor = edge::opaque(factor);  // Or one product would serve all the sums.
        sums[i] = Words::multiply_add(factor, factor, sums[i]);
      }
    }
#pragma GCC unroll 24
    for (std::size_t i = 0; i < chains; ++i) edge::opaque(sums[i]);
  }

  [[gnu::flatten]] static void read(const std::byte* data, std::size_t size) {
    using words = typename builtin_vector<std::uint32_t, v::width>::type;
    constexpr std::size_t step = 256;
    for (std::size_t at = 0; at + step <= size; at += step) {
#pragma GCC unroll 16
      for (std::size_t i = 0; i < step; i += sizeof(words)) {
        words next;
        std::memcpy(&next, data + at + i, sizeof next);
        edge::opaque(next);
      }
    }
  }
};

template <class Set>
const peak_kernels& peak_kernels::of() {
  using loops = peak_loops<Set>;
  static constexpr peak_kernels table{loops::template multiply<typename loops::floats>,
                                      loops::template multiply<typename loops::codes>, loops::read};
  return table;
}

}  // namespace graft::simd::detail
