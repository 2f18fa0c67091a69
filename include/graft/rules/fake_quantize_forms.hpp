#pragma once

#include <graft/ops/math.hpp>
#include <graft/rules/fake_quantize_folding.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

/// Says a FakeQuantize in standard operators, and QDQ as a FakeQuantize.
namespace graft::catalogue {
namespace detail {

/// Evenly spaced levels, as scale · (code - zero) for codes from 0, with one scale or one for each channel.
struct level_grid {
  extents shape;  ///< In which the scales broadcast.
  std::int64_t axis = 1;
  std::vector<double> scales = {};
  std::vector<double> zeros = {};

  /// Fails unless the limits vary along one axis at most, and no two are equal but for zeros.
  level_grid(const tensor& lower, const tensor& upper, std::int64_t levels) {
    const tensor lows = evaluate<ops::expand>({lower, tensor::list(upper.shape())});
    const elements<double> highs =
        evaluate<ops::expand>({upper, tensor::list(lower.shape())}).values<double>();
    shape = lows.shape();
    const auto varying = std::find(shape.begin(), shape.end(), to_int(lows.size()));
    require(lows.size() == 1 || (lows.size() > 1 && varying != shape.end()),
            "the limits vary along several axes");
    if (lows.size() > 1) axis = varying - shape.end();
    for (const double least : lows.values<double>()) {
      const double span = highs[scales.size()] - least;
      scales.push_back(span == 0 && least == 0 ? 1 : span / static_cast<double>(levels - 1));
      require(std::abs(scales.back()) > 1e-30 && std::abs(scales.back()) < 1e30,
              "the levels have no usable step");
      zeros.push_back(-least / scales.back());
    }
  }

  /// Whether each zero, times `factor`, is a whole number from `least` to `most`.
  [[nodiscard]] bool has_zeros_in(double least, double most, double factor = 1) const {
    constexpr double slack = 2e-5;  // What rounding the limits to float32 can do to a zero of 255.
    return std::all_of(zeros.begin(), zeros.end(), [&](double zero) {
      const double whole = std::round(zero * factor);
      return std::abs(zero * factor - whole) <= slack && whole >= least && whole <= most;
    });
  }

  /// `factor` · numbers + `shift`, rounded if the type is an integer, as QuantizeLinear takes them.
  [[nodiscard]] static tensor listed(std::vector<double> numbers, element_type type, double factor = 1,
                                     double shift = 0) {
    for (double& number : numbers)
      number = is_float(type) ? number * factor + shift : std::round(number * factor + shift);
    return tensor::of(numbers.size() == 1 ? extents{} : extents{to_int(numbers.size())}, numbers)
        .converted(type);
  }

  [[nodiscard]] std::int64_t axis_in(const value_info& v) const {
    return axis < 0 && v.shape ? axis + to_int(v.shape->size()) : axis;
  }
};

inline ir::value * as_codes(rewriter& builder, const tensor& weights, const tensor& lower,
                            const tensor& upper, const tensor& least, const tensor& most,
                            std::int64_t levels) {
  if (weights.type() != element_type::float32 || levels > 256) return nullptr;
  const level_grid grid{least, most, levels};
  const auto last = static_cast<double>(levels - 1);
  // A channel whose limits are both 0 keeps the code 0.
  const tensor highest = evaluate<ops::where>(
      {evaluate<ops::equal>({least, most}), tensor::scalar(0.0F), tensor::scalar(static_cast<float>(last))});
  tensor codes = evaluate<ops::round>({evaluate<ops::fake_quantize>(
      {weights, lower, upper, tensor::scalar(0.0F), highest}, attr<"levels"> = levels)});
  if (!is_not_negative(codes)) return nullptr;  // NaN.

  // Codes are centred on 0 if their zero allows it. One halfway between two levels takes codes in steps of 2.
  const double factor = grid.has_zeros_in(last - 127, 128)          ? 1
                        : grid.has_zeros_in(2 * last - 127, 128, 2) ? 2
                                                                    : 0;
  const double shift = std::floor((last + 1) / 2);
  const tensor offsets = factor == 0 ? tensor::scalar(static_cast<float>(shift))
                                     : level_grid::listed(grid.zeros, element_type::int32, factor)
                                           .converted(element_type::float32)
                                           .reshaped(grid.shape);
  if (factor == 2) codes = evaluate<ops::add>({codes, codes});
  codes = evaluate<ops::sub>({codes, offsets});

  const bool has_zero_point = factor == 0 && grid.has_zeros_in(shift - 128, shift + 127);
  const bool has_nibbles = builder.opset() >= 21 && builder.opset() <= newest_opset && !has_zero_point &&
                           every(codes, [](double code) { return code >= -8 && code <= 7; });
  const element_type type = has_nibbles ? element_type::int4 : element_type::int8;
  ir::value * decoded = builder.add<ops::dequantize_linear>(
      {builder.constant(codes.converted(type)),
       builder.constant(level_grid::listed(grid.scales, element_type::float32, factor == 2 ? 0.5 : 1)),
       builder.constant(
           level_grid::listed(grid.zeros, type, has_zero_point ? 1 : 0, has_zero_point ? -shift : 0))},
      attr<"axis"> = grid.axis_in(value_info::of(weights)));
  if (factor != 0 || has_zero_point) return decoded;

  std::vector<double> rests;  // No code stands for 0, so what the middle one stands for is added.
  rests.reserve(grid.scales.size());
  for (const double scale : grid.scales) rests.push_back(scale * (shift - grid.zeros[rests.size()]));
  return builder.add<ops::add>(
      {decoded, builder.constant(tensor::of(grid.shape, rests).converted(element_type::float32))});
}

inline constexpr auto filters = typed<element_type::float32, 3, 4>;

/// Even that much may move some activations of the next FakeQuantize by a level.
inline constexpr auto compress_fake_quantized_weights =
    rule<"compress_fake_quantized_weights">(fake_quantize(w, from, until, bottom, top, any_levels),
                                            apply<as_codes>(w, from, until, bottom, top, level_count))
        .approximate()
        .assuming<"a weight may move by a rounding error of its limits">()
        .example(w = filters, from = lit<-1>, until = lit<1>, bottom = lit<-1>, top = lit<1>, eight_bits)
        .example(w = filters, from = lit<0>, until = lit<0>, bottom = lit<-0.3>, top = lit<0.3>,
                 level_count = lit<2>)
        .example(w = filters, from = lit<-1>, until = lit<1>, bottom = lit<-55>, top = lit<200>, eight_bits);

inline ir::value * as_qdq(rewriter& builder, ir::value * input, const tensor& lower, const tensor& upper,
                          const tensor& least, const tensor& most, std::int64_t levels) {
  const auto equal = [](const tensor& u, const tensor& v) { return all_hold(evaluate<ops::equal>({u, v})); };
  if (levels > 256 || !equal(lower, least) || !equal(upper, most)) return nullptr;
  const level_grid grid{lower, upper, levels};
  if (!grid.has_zeros_in(0, 255)) return nullptr;
  if (levels < 256) {  // The codes saturate by themselves only at the bottom.
    input = upper.size() == 1 ? builder.add<ops::clip>({input, nullptr, builder.constant(as_scalar(upper))})
                              : builder.add<ops::min>({input, builder.constant(upper)});
  }
  ir::value * scale = builder.constant(level_grid::listed(grid.scales, element_type::float32));
  ir::value * zero = builder.constant(level_grid::listed(grid.zeros, element_type::uint8));
  const auto along = attr<"axis"> = grid.axis_in(input->info);
  return builder.add<ops::dequantize_linear>(
      {builder.add<ops::quantize_linear>({input, scale, zero}, along), scale, zero}, along);
}

inline bool is_activation(const ir::value& v) { return is_float32(v.info) && !v.constant(); }

/// QuantizeLinear rounds before it adds the zero point, so with an odd one it settles every tie the other
/// way.
inline constexpr fixed_string same_but_for_ties =
    "no input is NaN, a tie may get either level, and levels may move by a rounding error of the limits";
inline constexpr auto numbers = cast(typed<element_type::int8, 4, 3>, attr<"to"> = lit<1>) * lit<0.37>;

inline constexpr auto fake_quantize_to_qdq =
    rule<"fake_quantize_to_qdq">(fake_quantize(x, from, until, bottom, top, any_levels),
                                 apply<as_qdq>(x, from, until, bottom, top, level_count))
        .when<is_activation>(x)
        .when<rise>(from, until)
        .approximate()
        .assuming<same_but_for_ties>()
        .example(x = numbers, from = lit<-3>, until = lit<22.5>, bottom = from, top = until, eight_bits)
        .example(x = numbers, from = lit<-2>, until = lit<5.5>, bottom = from, top = until,
                 level_count = lit<16>);

/// What the lowest or the highest code stands for, shaped to broadcast against `v`.
inline tensor limit_of(bool is_upper, const value_info& v, const value_info& codes, const tensor& scale,
                       const tensor& zero, std::int64_t along) {
  require(scale.size() == 1 || v.shape, "the rank is unknown");
  const std::size_t rank = v.rank().value_or(0);
  extents shape(scale.size() > 1 ? rank - normalize_axis(along, rank) : 0, 1);
  if (!shape.empty()) shape[0] = to_int(scale.size());
  const ops::detail::code_range range{codes.type};
  const tensor code = tensor::scalar(static_cast<float>(is_upper ? range.highest : range.lowest));
  const tensor zeros = zero ? zero.converted(element_type::float32).reshaped(shape) : tensor::scalar(0.0F);
  return evaluate<ops::mul>({evaluate<ops::sub>({code, zeros}), scale.reshaped(shape)});
}

inline std::int64_t levels_of(const value_info& codes) { return std::int64_t{1} << bit_width(codes.type); }

template <bool IsUpper>
inline constexpr auto code_limit = apply<limit_of>(lit<IsUpper>, x, y, c, b, axis);

inline bool are_same(const tensor& u, const tensor& v) { return u == v; }

inline constexpr auto qdq_to_fake_quantize =
    rule<"qdq_to_fake_quantize">(
        dequantize_linear(
            shared(y.of<types::integers | element_type::int4 | element_type::uint4>() =
                       quantize_linear(x, c.of<types::float32>(), optional(b), attr<"axis"> = axis)),
            c, optional(a), attr<"axis"> = axis),
        fake_quantize(x, code_limit<false>, code_limit<true>, code_limit<false>, code_limit<true>,
                      attr<"levels"> = apply<levels_of>(y)))
        .when<is_activation>(x)
        .when<is_all_positive>(c)
        .when<are_same>(a, b)
        .approximate()
        .assuming<same_but_for_ties>()
        .example(dequantize_linear(quantize_linear(numbers, c), c), c = lit<0.11>);

inline tensor steps_between(std::int64_t levels) { return tensor::scalar(static_cast<float>(levels - 1)); }

inline constexpr auto step_count = apply<steps_between>(level_count);
inline constexpr auto step_taken = round((x - low) / (high - low) * step_count);
constexpr auto at_most(term auto u, term auto v) { return op<ops::less_or_equal>(u, v); }

inline constexpr auto spell_out_binary_fake_quantize =
    rule<"spell_out_binary_fake_quantize">(fake_quantize(x, from, from, y, z, two_levels),
                                           where(greater(x, from), z, where(at_most(x, from), y, x)))
        .when<is_activation>(x)
        .opt_in()
        .last();

/// The definition, rounding for rounding.
inline constexpr auto spell_out_fake_quantize =
    rule<"spell_out_fake_quantize">(
        fake_quantize(x, low, high, y, z, any_levels),
        where(at_most(x, where(less(high, low), high, low)), y,
              where(greater(x, where(less(low, high), high, low)), z,
                    where(equal(step_taken, lit<0>), y,
                          where(equal(step_taken, step_count), z, step_taken / step_count * (z - y) + y)))))
        .when<is_float32>(x)
        .opt_in()
        .last();

inline constexpr auto fake_quantize_form_rules =
    rules(compress_fake_quantized_weights, fake_quantize_to_qdq, qdq_to_fake_quantize,
          spell_out_binary_fake_quantize, spell_out_fake_quantize);

}  // namespace detail

using detail::fake_quantize_form_rules;

}  // namespace graft::catalogue
