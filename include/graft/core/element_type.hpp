#pragma once

#include <graft/core/half.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace graft {

/// Numbered as in ONNX. Graft computes with `types::all`; tensors of the others pass through as bytes.
enum class element_type : std::uint8_t {
  unknown,
  float32,
  uint8,
  int8,
  uint16,
  int16,
  int32,
  int64,
  string,
  boolean,
  float16,
  float64,
  uint32,
  uint64,
  complex64,
  complex128,
  bfloat16,
  float8e4m3fn,
  float8e4m3fnuz,
  float8e5m2,
  float8e5m2fnuz,
  uint4,
  int4,
  float4e2m1,
  float8e8m0,
  uint2,
  int2,
  float6e2m3,
  float6e3m2,
};

namespace detail {
struct element_facts {
  std::string_view name;
  std::size_t bits;
};

inline constexpr std::array<element_facts, 29> element_table{{
    {"unknown", 0},        {"float32", 32},  {"uint8", 8},        {"int8", 8},           {"uint16", 16},
    {"int16", 16},         {"int32", 32},    {"int64", 64},       {"string", 0},         {"bool", 8},
    {"float16", 16},       {"float64", 64},  {"uint32", 32},      {"uint64", 64},        {"complex64", 64},
    {"complex128", 128},   {"bfloat16", 16}, {"float8e4m3fn", 8}, {"float8e4m3fnuz", 8}, {"float8e5m2", 8},
    {"float8e5m2fnuz", 8}, {"uint4", 4},     {"int4", 4},         {"float4e2m1", 4},     {"float8e8m0", 8},
    {"uint2", 2},          {"int2", 2},      {"float6e2m3", 6},   {"float6e3m2", 6},
}};

constexpr const element_facts& facts_of(element_type type) {
  return element_table[to_size(static_cast<int>(type)) < element_table.size() ? static_cast<std::size_t>(type)
                                                                              : 0];
}
}  // namespace detail

/// Its name in ONNX's lower case, such as "float32".
constexpr std::string_view to_string(element_type type) { return detail::facts_of(type).name; }

/// Bits per element; 0 for strings and for types newer than Graft.
constexpr std::size_t bit_width(element_type type) { return detail::facts_of(type).bits; }

/// The element type that stores the C++ type `T`.
template <class T>
inline constexpr element_type element_type_of = [] {
  using enum element_type;
  if constexpr (std::is_same_v<T, bool>) {
    return boolean;
  } else if constexpr (std::is_same_v<T, graft::float16>) {
    return element_type::float16;
  } else if constexpr (std::is_same_v<T, graft::bfloat16>) {
    return element_type::bfloat16;
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else if constexpr (std::is_signed_v<T>) {
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  } else {
    static_assert(std::is_unsigned_v<T>, "no element type stores this C++ type");
    return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
  }
}();

/// A set of element types. `graft::types` has the usual ones.
class type_set {
 public:
  constexpr type_set() = default;
  constexpr type_set(element_type type)
      : mask{static_cast<unsigned>(type) < 32U ? 1U << static_cast<unsigned>(type) : 0U} {}
  constexpr type_set(std::initializer_list<element_type> types) {
    for (const element_type type : types) mask |= type_set(type).mask;
  }

  [[nodiscard]] constexpr bool contains(element_type type) const { return (mask & type_set(type).mask) != 0; }
  [[nodiscard]] constexpr bool empty() const { return mask == 0; }
  [[nodiscard]] constexpr int size() const { return std::popcount(mask); }
  /// The lowest-numbered member of a set that is not empty.
  [[nodiscard]] constexpr element_type front() const {
    return static_cast<element_type>(std::countr_zero(mask));
  }

  friend constexpr type_set operator|(type_set a, type_set b) { return from_mask(a.mask | b.mask); }
  friend constexpr type_set operator&(type_set a, type_set b) { return from_mask(a.mask & b.mask); }
  friend constexpr type_set operator-(type_set a, type_set b) { return from_mask(a.mask & ~b.mask); }
  friend constexpr bool operator==(type_set, type_set) = default;

  friend std::string to_string(type_set set) {
    std::string names;
    for (; !set.empty(); set = set - set.front()) {
      names.append(names.empty() ? "" : ", ").append(to_string(set.front()));
    }
    return names;
  }

  std::uint32_t mask = 0;  ///< Public only so that a set can be a template argument.

 private:
  static constexpr type_set from_mask(std::uint32_t bits) {
    type_set set;
    set.mask = bits;
    return set;
  }
};

/// The sets that ONNX's type constraints are made of.
namespace types {
inline constexpr type_set boolean{element_type::boolean};             ///< Only bool.
inline constexpr type_set bfloat16{element_type::bfloat16};           ///< Only bfloat16.
inline constexpr type_set float16{element_type::float16};             ///< Only float16.
inline constexpr type_set float32{element_type::float32};             ///< Only float32.
inline constexpr type_set float64{element_type::float64};             ///< Only float64.
inline constexpr type_set int32{element_type::int32};                 ///< Only int32.
inline constexpr type_set int64{element_type::int64};                 ///< Only int64.
inline constexpr type_set ieee_floats = float16 | float32 | float64;  ///< All floats but bfloat16.
inline constexpr type_set floats = ieee_floats | bfloat16;            ///< All floats.
inline constexpr type_set indices = int32 | int64;                    ///< What ONNX allows as an index.
inline constexpr type_set nibbles{element_type::int4, element_type::uint4};  ///< The integers of 4 bits.
inline constexpr type_set bytes{element_type::int8, element_type::uint8};    ///< Those of 8 bits.
/// Those of 8 and 16 bits.
inline constexpr type_set narrow_integers = bytes | type_set{element_type::int16, element_type::uint16};
/// Those of 32 and 64 bits.
inline constexpr type_set wide_integers = indices | type_set{element_type::uint32, element_type::uint64};
/// Of 8 to 64 bits.
inline constexpr type_set signed_integers = indices | type_set{element_type::int8, element_type::int16};
inline constexpr type_set integers = narrow_integers | wide_integers;      ///< Of 8 bits and more.
inline constexpr type_set unsigned_integers = integers - signed_integers;  ///< Likewise.
inline constexpr type_set numbers = floats | integers;                     ///< What arithmetic takes.
inline constexpr type_set all = numbers | boolean | nibbles;  ///< All that Graft can compute with.
}  // namespace types

/// Whether it is one of `types::floats`.
constexpr bool is_float(element_type type) { return types::floats.contains(type); }
/// Those of 4 bits count too.
constexpr bool is_integer(element_type type) { return (types::integers | types::nibbles).contains(type); }

}  // namespace graft
