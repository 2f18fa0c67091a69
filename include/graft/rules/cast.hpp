#pragma once

#include <graft/ops/conversion.hpp>
#include <graft/rules/detail/common.hpp>

namespace graft::catalogue {
namespace detail {

inline constexpr auto to = attr_value<"to">;
inline constexpr auto between = attr_value<"between">;

inline element_type type_of(const value_info& v) { return v.type; }
inline bool has_type(const value_info& v, element_type type) { return v.type == type; }
inline bool has_known_type(const value_info& v) { return types::all.contains(v.type); }

/// The bits of an integer's magnitude, or of a float's significand.
inline std::size_t digits_of(element_type type) {
  switch (type) {
    case element_type::boolean: return 1;
    case element_type::bfloat16: return 8;
    case element_type::float16: return 11;
    case element_type::float32: return 24;
    case element_type::float64: return 53;
    default:
      return bit_width(type) - (types::signed_integers.contains(type) || type == element_type::int4 ? 1 : 0);
  }
}

/// Whether `wide` holds every value of `narrow` exactly.
inline bool holds_all_of(element_type wide, element_type narrow) {
  constexpr type_set has_negatives = types::floats | types::signed_integers | element_type::int4;
  if (!types::all.contains(wide) || !types::all.contains(narrow)) return false;
  if (is_float(narrow)) return wide == narrow || (is_float(wide) && bit_width(wide) > bit_width(narrow));
  return digits_of(wide) >= digits_of(narrow) &&
         (has_negatives.contains(wide) || !has_negatives.contains(narrow));
}

/// An integer that is out of range wraps around, but as a float its conversion is undefined.
inline bool first_cast_is_harmless(const value_info& v, element_type middle, element_type last) {
  const bool detours_through_float = !is_float(v.type) && is_float(middle) && is_integer(last);
  return holds_all_of(middle, v.type) && types::all.contains(last) &&
         (!detours_through_float || holds_all_of(last, v.type));
}

inline constexpr auto remove_idle_cast =
    rule<"remove_idle_cast">(cast(x, attr<"to"> = to), x).when<has_type>(x, to);

inline constexpr auto merge_casts =
    rule<"merge_casts">(cast(shared(cast(x, attr<"to"> = between)), attr<"to"> = to),
                        cast(x, attr<"to"> = to))
        .when<first_cast_is_harmless>(x, between, to);

inline constexpr auto resolve_cast_like =
    rule<"resolve_cast_like">(cast_like(x, y), cast(x, attr<"to"> = apply<type_of>(y)))
        .when<has_known_type>(y);

inline constexpr auto cast_rules = rules(remove_idle_cast, merge_casts, resolve_cast_like);

}  // namespace detail

using detail::cast_rules;

}  // namespace graft::catalogue
