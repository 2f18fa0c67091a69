#pragma once

#include <graft/simd/detail/kernels/code_winograd.hpp>
#include <graft/simd/detail/kernels/depthwise.hpp>
#include <graft/simd/detail/kernels/depthwise_codes.hpp>
#include <graft/simd/detail/kernels/run_words.hpp>
#include <graft/simd/detail/tables/integer_dense.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace graft::simd::detail {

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
    for_each_piece<Set>(count, [&](std::size_t i, std::size_t n) {
      edge::template store_narrowed<std::int16_t>(codes.centred(from + i, n), to + 2 * i, n);
    });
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
    if constexpr (dot_products<Set>::has_quads) return tile_loop<Set, integer_words<Set, 4>>::described();
    if constexpr (Set::bytes == byte_products::pairs) return run_arithmetic<Set>();
    return arithmetic{};
  }();
  constexpr code_transforms winograd = [] {
    if constexpr (!dot_products<Set>::has_quads) return code_winograd_transforms<Set>::described();
    return code_transforms{};
  }();
  static constexpr integer_dense_kernels table{tile_loop<Set, integer_words<Set, 2>>::described(),
                                               quads,
                                               code_movement<Set>::centre,
                                               code_movement<Set>::pack,
                                               depthwise_filter<Set, depthwise_codes<Set>>::run,
                                               winograd};
  return table;
}

}  // namespace graft::simd::detail
