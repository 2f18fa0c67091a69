#pragma once

#include <graft/simd/detail/kernels/dot_loop.hpp>
#include <graft/simd/detail/kernels/float_words.hpp>
#include <graft/simd/detail/kernels/row_loop.hpp>
#include <graft/simd/detail/tables/dense.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

namespace graft::simd::detail {

template <class Set>
class word_packer {
  using v = lanes<Set>;
  using floats = typename v::floats;
  using square = std::array<floats, v::width>;

 public:
  [[gnu::flatten]] static void rows(const panel_source& given, std::byte* panel) {
    const panel_source from = given;
    auto* to = reinterpret_cast<float*>(panel);
    for (std::size_t k = 0; k < from.depth; ++k) {
      for (std::size_t j = 0; j < from.columns; j += v::width, to += v::width) {
        const std::byte* words = from.data + k * from.stride + j * word_size;
        v::prefetch(words, 8 * from.stride);
        ragged<Set>::load(words, std::min(v::width, from.columns - j)).store_unaligned(to);
      }
    }
  }

  [[gnu::flatten]] static void columns(const panel_source& given, std::byte* panel) {
    const panel_source from = given;
    const std::size_t width = (from.columns + v::width - 1) / v::width * v::width;
    for (std::size_t j = 0; j < from.columns; j += v::width) {
      for (std::size_t k = 0; k < from.depth; k += v::width) {
        const std::size_t count = std::min(v::width, from.depth - k);
        square block;
#pragma GCC unroll 16
        for (std::size_t i = 0; i < v::width; ++i) {
          block[i] = j + i < from.columns
                         ? ragged<Set>::load(from.data + (j + i) * from.stride + k * word_size, count)
                         : floats(0.0F);
        }
        transpose(block);
#pragma GCC unroll 16
        for (std::size_t i = 0; i < v::width; ++i) {
          if (i < count) block[i].store_unaligned(reinterpret_cast<float*>(panel) + (k + i) * width + j);
        }
      }
    }
  }

 private:
  template <std::size_t Half, std::size_t... Lane>
  static floats interleave(floats a, floats b, std::index_sequence<Lane...> /*lanes*/) {
    return __builtin_shufflevector(a.data, b.data, (Half * v::width / 2 + Lane / 2 + Lane % 2 * v::width)...);
  }

  /// A perfect shuffle rotates the bits of each element's index by one.
  static void transpose(square& block) {
#pragma GCC unroll 4
    for (std::size_t rotated = 1; rotated < v::width; rotated *= 2) {
      const square before = block;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < v::width / 2; ++i) {
        block[2 * i] =
            interleave<0>(before[i], before[i + v::width / 2], std::make_index_sequence<v::width>{});
        block[2 * i + 1] =
            interleave<1>(before[i], before[i + v::width / 2], std::make_index_sequence<v::width>{});
      }
    }
  }
};

template <class Set>
const dense_kernels& dense_kernels::of() {
  static constexpr dense_kernels table{tile_loop<Set, float_words<Set>>::described(),
                                       dot_loop<Set>::described(), row_loop<Set>::described(),
                                       word_packer<Set>::rows, word_packer<Set>::columns};
  return table;
}

}  // namespace graft::simd::detail
