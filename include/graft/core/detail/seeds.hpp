#pragma once

#include <cstdint>

namespace graft::detail {

/// SplitMix64's step: nearby arguments give unrelated results.
constexpr std::uint64_t mix_seeds(std::uint64_t a, std::uint64_t b) {
  std::uint64_t x = (a ^ (a >> 29U)) * 0xd1342543de82ef95U + b + 0x9e3779b97f4a7c15U;
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

}  // namespace graft::detail
