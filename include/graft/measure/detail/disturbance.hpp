#pragma once

#include <graft/core/detail/seeds.hpp>
#include <graft/ir/graph.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

// Rounding errors of the kind that any rewrite makes. What they do to the original is its noise floor.
namespace graft::detail {

/// Flips the last bit of half the elements. It leaves round numbers, such as the ones in a mask, which no
/// rounding has touched, and with them zeros and infinities.
template <class Bits>
tensor with_last_bits_flipped(const tensor& original, std::uint64_t seed) {
  constexpr Bits tail = sizeof(Bits) == 2 ? 0xf : 0xfff;
  const tensor_buffer result{original.type(), original.shape()};
  std::uint64_t coins = 0;
  for (std::size_t i = 0; i < original.size(); ++i) {
    if (i % 64 == 0) coins = mix_seeds(seed, i);
    Bits bits = 0;
    std::memcpy(&bits, &original.bytes()[i * sizeof bits], sizeof bits);
    if ((bits & tail) != 0) bits ^= static_cast<Bits>(coins >> (i % 64) & 1U);
    std::memcpy(&result.bytes()[i * sizeof bits], &bits, sizeof bits);
  }
  return result.share();
}

/// Disturbs the computed floats that a node does arithmetic on. All the readers of a value see the same.
inline void disturb(const ir::node& n, std::span<tensor> operands) {
  if (!n.bodies().empty() || (n.op().is(trait::injective) && !n.op().is(trait::elementwise))) return;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    tensor& operand = operands[i];
    if (!operand || !is_float(operand.type()) || n.input(i)->constant()) continue;
    const std::size_t width = bit_width(operand.type());
    const std::uint64_t seed = n.input(i)->id();
    operand = width == 16   ? with_last_bits_flipped<std::uint16_t>(operand, seed)
              : width == 32 ? with_last_bits_flipped<std::uint32_t>(operand, seed)
                            : with_last_bits_flipped<std::uint64_t>(operand, seed);
  }
}

}  // namespace graft::detail
