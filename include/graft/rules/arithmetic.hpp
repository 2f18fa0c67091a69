#pragma once

#include <graft/rules/detail/common.hpp>

#include <algorithm>
#include <cmath>

namespace graft::catalogue {
namespace detail {

// Addition and multiplication match either way round, so no rule has to move constants to the right.

/// A model may count on the first shift to cancel exactly, as in (mask - 1)·1e9 + bias, so the second must
/// not drown in it.
inline bool survives_beside(const tensor& second, const tensor& first) {
  if (is_integer(first.type())) return true;
  double largest = 0;
  for (const double e : first.values<double>()) largest = std::max(largest, std::abs(e));
  const elements<double> shifts = second.values<double>();
  return std::all_of(shifts.begin(), shifts.end(),
                     [&](double e) { return e == 0 || 256 * std::abs(e) >= largest; });
}

inline bool is_power_of_two(const tensor& divisor) {
  return is_float(divisor.type()) && every(divisor, [](double e) {
           int exponent = 0;
           return std::abs(std::frexp(e, &exponent)) == 0.5 && std::abs(exponent) < 14;
         });
}

inline constexpr auto subtract_as_add = rule<"subtract_as_add">(x - a, x + (-a)).when<is_floating>(x).last();

/// Only these divisors have an exact reciprocal.
inline constexpr auto divide_as_multiply =
    rule<"divide_as_multiply">(x / a, x * reciprocal(a)).when<is_power_of_two>(a);

inline constexpr auto merge_shifts = rule<"merge_shifts">((x + a) + b, x + (a + b))
                                         .when<survives_beside>(b, a)
                                         .when<is_moderate>(a)
                                         .approximate();

inline constexpr auto gather_shifts = rule<"gather_shifts">((x + a) + (y + b), (x + y) + (a + b))
                                          .when<survives_beside>(b, a)
                                          .when<survives_beside>(a, b)
                                          .when<is_moderate>(a)
                                          .when<is_moderate>(b)
                                          .approximate()
                                          .last();

inline constexpr auto merge_scales =
    rule<"merge_scales">((x * a) * b, (x * (a * b))).when<is_ordinary>(a).when<is_ordinary>(b).approximate();

/// Integer division truncates, so it does not merge.
inline constexpr auto merge_scale_and_division =
    rule<"merge_scale_and_division">(either((x * a) / b, (x / b) * a), (x * (a / b)))
        .when<is_floating>(x)
        .when<is_ordinary>(a)
        .when<is_ordinary>(b)
        .approximate();

// A scale is distributed over a shift only where that saves a node.

inline constexpr auto merge_scales_around_shift =
    rule<"merge_scales_around_shift">((x * a + b) * c, (x * (a * c) + b * c))
        .when<is_ordinary>(a)
        .when<is_moderate>(b)
        .when<is_ordinary>(c)
        .approximate()
        .last();

inline constexpr auto merge_shifts_around_scale =
    rule<"merge_shifts_around_scale">((x + a) * b + c, x * b + (a * b + c))
        .when<survives_beside>(c, a * b)
        .when<is_moderate>(a)
        .when<is_ordinary>(b)
        .approximate()
        .last();

inline constexpr auto arithmetic_rules =
    rules(subtract_as_add, divide_as_multiply, merge_shifts, gather_shifts, merge_scales,
          merge_scale_and_division, merge_scales_around_shift, merge_shifts_around_scale);

}  // namespace detail

using detail::arithmetic_rules;

}  // namespace graft::catalogue
