#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace graft::simd::detail {

/// One vector of columns of 8-bit weights, for a set that sums products of bytes in 16 bits.
///
/// Its words are sorted into *runs*. In each half of each lane, the positive weights of a run sum to at most
/// 128, and the negative ones likewise, so that its products with any unsigned bytes sum without overflow.
/// This header is followed by the number of the left operand's word that each word meets, in 16 bits, and
/// then by the words. The longest runs come first.
struct run_strip {
  static constexpr std::size_t longest_run = 4;
  static constexpr std::size_t deepest = std::size_t{1} << 16U;

  std::array<std::uint32_t, longest_run> runs;  ///< How many there are of each length, from 1 on.
  std::uint32_t header_size;                    ///< In bytes, with the numbers.
};

}  // namespace graft::simd::detail
