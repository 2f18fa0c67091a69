#pragma once

#include <graft/ops/schema.hpp>

#include <string_view>

// The type constraints that many operators share, each with the opset at which it widened.
namespace graft::ops::detail {

/// What "any tensor" meant before bfloat16 and the 4-bit types.
inline constexpr type_set classic_types = types::all - types::bfloat16 - types::nibbles;
inline constexpr type_set classic_numbers = types::numbers - types::bfloat16;

/// The indices of GatherND and ScatterND.
inline constexpr type_variable coordinate_types = type_variable("Tind", types::int64).since(29, types::int32);

constexpr type_variable any_float(int bfloat16_since, std::string_view name = "T") {
  return type_variable(name, types::ieee_floats).since(bfloat16_since, types::bfloat16);
}

constexpr type_variable any_number(int bfloat16_since = 13) {
  return type_variable("T", classic_numbers).since(bfloat16_since, types::bfloat16);
}

/// Any type of whole bytes.
constexpr type_variable any_unpacked(int bfloat16_since = 13, std::string_view name = "T") {
  return type_variable(name, classic_types).since(bfloat16_since, types::bfloat16);
}

constexpr type_variable any_type(int bfloat16_since = 13, std::string_view name = "T") {
  return any_unpacked(bfloat16_since, name).since(21, types::nibbles);
}

}  // namespace graft::ops::detail
