#pragma once

#include <graft/ops/conversion.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/rules/detail/common.hpp>

#include <bit>
#include <cstdint>
#include <limits>
#include <numeric>
#include <type_traits>

namespace graft::catalogue {
namespace detail {

// With two levels, FakeQuantize is one comparison. Its normal form has the threshold on both input limits.

inline constexpr auto low = value<"low">;
inline constexpr auto high = value<"high">;
inline constexpr auto two_levels = attr<"levels"> = lit<2>;

/// Maps the bits of floats to integers in the same order, and back.
template <class Bits>
Bits in_order(Bits bits) {
  return bits < 0 ? static_cast<Bits>(bits ^ std::numeric_limits<Bits>::max()) : bits;
}

/// The largest `Stored` that still gets the lower level. The midpoint would be wrong for a few inputs near
/// it, because the operator's subtraction and division each round.
template <class Stored, class Bits>
Stored largest_below_step(Stored lower, Stored upper) {
  using real = std::conditional_t<std::is_same_v<Stored, double>, double, float>;
  const auto widen = [](Stored s) { return graft::detail::convert_element<real>(s); };
  require(is_finite(widen(upper) - widen(lower)) && widen(lower) <= widen(upper),
          "the limits are not finite and in order");
  Bits below = in_order(std::bit_cast<Bits>(lower));
  for (Bits above = in_order(std::bit_cast<Bits>(upper)); below < above && below + 1 < above;) {
    const Bits middle = std::midpoint(below, above);
    const real level = ops::fake_quantize::apply<real>(widen(std::bit_cast<Stored>(in_order(middle))),
                                                       widen(lower), widen(upper), 0, 1, 2);
    (level == 0 ? below : above) = middle;
  }
  return std::bit_cast<Stored>(in_order(below));
}

template <class Stored, class Bits>
tensor thresholds_of(const tensor& lows, const tensor& highs) {
  const elements<Stored> lower = lows.values<Stored>();
  const elements<Stored> upper = highs.values<Stored>();
  const tensor_buffer out{lows.type(), lows.shape()};
  for (std::size_t i = 0; i < lower.size(); ++i)
    out.values<Stored>()[i] = largest_below_step<Stored, Bits>(lower[i], upper[i]);
  return out.share();
}

inline ir::value * exact_threshold(rewriter& builder, const tensor& lows, const tensor& highs) {
  switch (lows.type()) {
    case element_type::float16: return builder.constant(thresholds_of<float16, std::int16_t>(lows, highs));
    case element_type::bfloat16: return builder.constant(thresholds_of<bfloat16, std::int16_t>(lows, highs));
    case element_type::float32: return builder.constant(thresholds_of<float, std::int32_t>(lows, highs));
    default: return builder.constant(thresholds_of<double, std::int64_t>(lows, highs));
  }
}

inline bool either_is_computed(const ir::value& u, const ir::value& v) {
  return !u.constant() || !v.constant();
}
inline ints shape_list(const tensor& t) { return t.shape(); }

inline constexpr auto threshold =
    apply<exact_threshold>(expand(a, apply<shape_list>(b)), expand(b, apply<shape_list>(a)));

/// Limits that are the wrong way round give a staircase that is no comparison, so they stay.
inline constexpr auto normalize_binary_threshold =
    rule<"normalize_binary_threshold">(fake_quantize(x, a, b, y, z, two_levels),
                                       fake_quantize(x, threshold, threshold, y, z, two_levels))
        .when<are_apart>(a, b);

inline constexpr auto halfway = (low + high) * lit<0.5>;
inline constexpr auto zero_or_one = cast(typed<element_type::boolean, 3>, attr<"to"> = lit<1>);

inline constexpr auto normalize_binary_midpoint =
    rule<"normalize_binary_midpoint">(fake_quantize(x, low, high, y, z, two_levels),
                                      fake_quantize(x, halfway, halfway, y, z, two_levels))
        .when<are_apart>(low, high)
        .when<either_is_computed>(low, high)
        .assuming<"low <= high, and an input within rounding of the midpoint may get either level">()
        .example(x = sign(typed<element_type::float32, 4, 3>), low = -zero_or_one,
                 high = zero_or_one + lit<1>);

inline constexpr auto fake_quantize_rules = rules(normalize_binary_threshold, normalize_binary_midpoint);

}  // namespace detail

using detail::fake_quantize_rules;

}  // namespace graft::catalogue
