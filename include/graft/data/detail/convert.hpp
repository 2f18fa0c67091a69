#pragma once

#include <graft/core/tensor.hpp>

#include <cstddef>

namespace graft::data {

/// Floats stand in for floats, and integers and booleans for each other.
constexpr bool is_convertible(element_type from, element_type to) {
  return from == to ||
         (types::all.contains(from) && types::all.contains(to) && is_float(from) == is_float(to));
}

/// `values` as `type`. Floats may round; it fails if one overflows, or if an integer changes.
inline tensor convert_checked(const tensor& values, element_type type) {
  if (values.type() == type) return values;
  require(is_convertible(values.type(), type), "expected ", type, ", found ", values.type());
  tensor result = values.converted(type);
  const elements<double> before = values.values<double>();
  const elements<double> after = result.values<double>();
  for (std::size_t i = 0; i < before.size(); ++i) {
    // An integer that wraps moves far more than a double rounds.
    const bool kept = is_float(type) ? is_finite(after[i]) == is_finite(before[i]) : after[i] == before[i];
    require(kept, "the ", values.type(), " value ", before[i], " does not fit ", type);
  }
  return result;
}

}  // namespace graft::data
