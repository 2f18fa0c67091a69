#pragma once

#include <graft/core/tensor.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace graft::weights::detail {

/// Unlike `tensor::converted`, this leaves floats where they are even if they lie unaligned in their file.
inline tensor as_floats(const tensor& weight) {
  return weight.type() == element_type::float32 ? weight : weight.converted(element_type::float32);
}

/// The whole number nearest to `x`, or the nearer bound; halves go away from zero. NaN gives `lowest`.
inline std::int32_t nearest_code(float x, float lowest, float highest) {
  const float bounded = std::min(std::max(lowest, x), highest);
  return static_cast<std::int32_t>(bounded + std::copysign(0.5F, bounded));
}

}  // namespace graft::weights::detail
