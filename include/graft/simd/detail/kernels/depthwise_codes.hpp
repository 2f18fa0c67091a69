#pragma once

#include <graft/simd/detail/kernels/float_words.hpp>
#include <graft/simd/detail/kernels/integer_words.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// What `depthwise_filter` needs to know to sum products of codes. It sums them as floats, which takes one
/// instruction on any set, and is exact below 2²⁴.
template <class Set>
struct depthwise_codes : float_words<Set> {
  using edge = ragged<Set>;
  using vector = typename lanes<Set>::floats;
  using int32s = typename lanes<Set>::int32s;

  /// A byte in the low bits of 2²³ is that much more as a float.
  class reader {
   public:
    using element = std::byte;

    explicit reader(code_format format)
        : bits_(0x4b000000 + (format.is_signed ? 128 : 0)),
          zero_(0x1p23F + static_cast<float>(format.zero + (format.is_signed ? 128 : 0))) {}

    [[nodiscard]] vector read(const std::byte* from, std::size_t count) const {
      return edge::opaque(
          (edge::template bits_as<vector>(edge::load_bytes(from, count) ^ bits_) - zero_).data);
    }

   private:
    int32s bits_;
    vector zero_;
  };

  template <std::size_t Rows, std::size_t Vectors>
  static void finish(std::array<vector, Rows * Vectors>& sums, const epilogue& e, std::size_t row,
                     std::size_t column, std::size_t columns) {
    using integers = integer_words<Set, 2>;
    if (integer_finish<Set>::is_plain(e))
      return integer_finish<Set>::template store_plain<Rows, Vectors>(sums, e, row, column, columns);
    std::array<typename integers::vector, Rows * Vectors> whole;
    for_each_vector<Set, Rows, Vectors>(0, [&](auto t, auto... /*place*/) {
      whole[t] = __builtin_convertvector(
          __builtin_bit_cast(typename builtin_vector<float, lanes<Set>::width>::type, sums[t].data),
          typename integers::vector);
    });
    integers::template store_any<Rows, Vectors>(whole, e, {row, column, Rows, columns});
  }
};

}  // namespace graft::simd::detail
