#pragma once

#include <graft/core/tensor.hpp>

#include <bit>
#include <cstdint>
#include <vector>

namespace graft::ops::detail {

/// Unsigned keys that order as the elements do, so that one compiled search or sort serves every type.
/// The two zeros are equal, and NaN is above everything.
[[gnu::noinline]] inline std::vector<std::uint64_t> ordering_keys(const tensor& x) {
  constexpr std::uint64_t top_bit = std::uint64_t{1} << 63U;
  if (x.type() == element_type::uint64) return x.to_vector<std::uint64_t>();
  if (!is_float(x.type())) {
    std::vector<std::uint64_t> keys = x.to_vector<std::uint64_t>();
    for (std::uint64_t& key : keys) key ^= top_bit;
    return keys;
  }
  std::vector<std::uint64_t> keys;
  keys.reserve(x.size());
  for (const double value : x.values<double>()) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    keys.push_back(is_nan(value) ? ~std::uint64_t{0} : bits > top_bit ? ~bits : bits | top_bit);
  }
  return keys;
}

}  // namespace graft::ops::detail
