#pragma once

#include <graft/core/element_type.hpp>
#include <graft/ops/schema.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

namespace graft::ops::detail {

enum class interpolation : std::uint8_t { nearest, linear, cubic };

/// An element that contributes to an interpolated one.
struct weighted_index {
  std::size_t index;
  double weight;
};

/// How far the filter of `mode` reaches.
constexpr double filter_radius(interpolation mode) { return mode == interpolation::cubic ? 2 : 1; }

/// The weight of an element at `distance`: a triangle, or Keys' cubic with the coefficient `a`.
inline double filter_weight(interpolation mode, double distance, double a) {
  const double d = std::abs(distance);
  if (d >= filter_radius(mode)) return 0;
  if (mode != interpolation::cubic) return 1 - d;
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
}

constexpr type_variable interpolated_types(int bfloat16_since) {
  return type_variable("T1", types::ieee_floats | types::integers | types::boolean)
      .since(bfloat16_since, types::bfloat16);
}

/// Rounds and saturates interpolated values that are about to become integers or booleans.
[[gnu::noinline]] inline void round_for(element_type type, std::span<double> values) {
  if (is_float(type)) return;
  const double count = type == element_type::boolean ? 2 : std::ldexp(1.0, static_cast<int>(bit_width(type)));
  const double lowest = types::signed_integers.contains(type) ? -count / 2 : 0;
  for (double& x : values) x = std::clamp(std::rint(x), lowest, lowest + count - 1);
}

}  // namespace graft::ops::detail
