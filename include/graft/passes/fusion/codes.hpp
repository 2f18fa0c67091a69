#pragma once

#include <graft/ops/conversion.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/internal/fused_reductions.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/passes/fusion/detail/per_tensor_grid.hpp>
#include <graft/rules/detail/common.hpp>

#include <cstdint>
#include <optional>

/// Moving and pooling 8-bit codes instead of the floats that they stand for.
namespace graft::passes {
namespace detail::code_fusion {

using namespace catalogue::detail;

inline constexpr auto scale = constant<"scale">;
inline constexpr auto zero = constant<"zero">;
inline constexpr auto y_scale = constant<"y_scale">;
inline constexpr auto y_zero = constant<"y_zero">;
inline constexpr auto channels_last = attr_value<"channels_last">;
inline constexpr auto layout = attr<"channels_last"> = channels_last;

// With one scale the axis means nothing.
constexpr auto decoded(term auto codes) {
  return dequantize_linear(codes, scale, optional(zero), attr<"axis"> = attr_value<"x_axis">);
}
constexpr auto encoded(term auto numbers) {
  return quantize_linear(numbers, y_scale, optional(y_zero), attr<"axis"> = attr_value<"y_axis">);
}

inline constexpr auto codes = x.of<types::bytes>();
inline constexpr auto rounded = result.of<types::bytes>();

template <fixed_string Name>
constexpr auto on_codes(term auto on_floats, term auto replacement) {
  return rule<Name>(on_floats, replacement).template when<is_ordinary_scale>(scale);
}

constexpr auto restored(term auto moved) { return dequantize_linear(moved, scale, zero); }

// f(DQ(x)) = DQ(f(x)) for an operator that only chooses among elements.

inline constexpr auto move = one_of<"move", ops::reshape, ops::flatten, ops::squeeze, ops::unsqueeze,
                                    ops::transpose, ops::slice, ops::gather>;
inline constexpr auto parts = one_of<"parts", ops::split>;

inline constexpr auto moves =
    rules(on_codes<"move_codes">(move(shared(decoded(codes)), rest), restored(move(x, rest))),
          on_codes<"max_pool_codes">(max_pool(shared(decoded(codes)), layout, others),
                                     restored(max_pool(x, layout, others))),
          on_codes<"concat_codes">(concat(each(shared(decoded(xs.of<types::bytes>()))), others),
                                   restored(concat(xs, others))),
          on_codes<"split_codes">(parts(shared(decoded(codes)), optional(y)), each(restored(parts(x, y)))));

inline constexpr auto regroup = one_of<"regroup", ops::reshape, ops::flatten, ops::transpose>;

/// Q(f(x)) = f(Q(x)), which brings the Q to the kernel that makes x.
inline constexpr auto round_first =
    rule<"round_before_moving">(rounded = encoded(regroup(x, rest)),
                                regroup(quantize_linear(x, y_scale, y_zero), rest))
        .when<is_ordinary_scale>(y_scale);

inline constexpr auto round_parts =
    rule<"round_before_joining">(rounded = encoded(concat(each(xs), others)),
                                 concat(each(quantize_linear(xs, y_scale, y_zero)), others))
        .when<is_ordinary_scale>(y_scale);

inline bool restores_codes(const ir::value& codes) {
  const std::optional<per_tensor_grid> grid = grid_of_maker<ops::quantize_linear>(codes);
  return grid && grid == grid_of_maker<ops::dequantize_linear>(*codes.producer()->input(0));
}

inline constexpr auto keep_codes = rule<"keep_codes">(result = encoded(shared(decoded(x))), x)
                                       .when<restores_codes>(result)
                                       .example(x = typed<element_type::uint8, 2, 4>, scale = lit<0.3>,
                                                zero = lit<7>, y_scale = scale, y_zero = zero);

// From an embedding table with a scale for each row, only the rows that a run asks for are decoded.

constexpr auto looked_up(term auto zero_point) {
  return gather(dequantize_linear(codes.shaped<"rows", any>(), scale.of<types::float32>().shaped<"rows">(),
                                  zero_point, attr<"axis"> = lit<0>),
                y);
}
constexpr auto rows_of(term auto table) { return cast(gather(table, y), into<element_type::float32>); }
constexpr auto by_row(term auto entries) { return unsqueeze(entries, list<-1>); }
inline constexpr auto row_scales = by_row(gather(scale, y));

inline constexpr auto lookups = rules(
    rule<"gather_rows_of_codes">(looked_up(none), rows_of(x) * row_scales),
    rule<"gather_rows_of_shifted_codes">(looked_up(zero), (rows_of(x) - by_row(rows_of(zero))) * row_scales));

constexpr auto between_grids(auto any_rule) {
  return any_rule.template when<is_ordinary_scale>(scale)
      .template when<is_ordinary_scale>(y_scale)
      .approximate();
}

template <class Op>
constexpr auto on_grids(auto... settings) {
  return amend<Op>(y, x, scale, apply<zero_point_or_zero>(zero, x), y_scale,
                   apply<zero_point_or_zero>(y_zero, result), settings...);
}

inline std::int64_t first_spatial_axis(bool is_last) { return is_last ? 1 : 2; }
inline std::int64_t last_spatial_axis(bool is_last, const value_info& image) {
  return to_int(image.rank().value_or(0)) - (is_last ? 2 : 1);
}

inline constexpr auto global_average = between_grids(rule<"average_images_of_codes">(
    rounded =
        encoded(y = global_average_pool(shared(decoded(codes.shaped<any, any, any, any_axes>())), layout)),
    on_grids<ops::quantized_mean>(attr<"first_axis"> = apply<first_spatial_axis>(channels_last),
                                  attr<"last_axis"> = apply<last_spatial_axis>(channels_last, x))));

inline constexpr auto mean = between_grids(rule<"average_axes_of_codes">(
    rounded = encoded(y = op<ops::reduce_axes>(shared(decoded(codes)), attr<"statistic"> = word<"mean">)),
    on_grids<ops::quantized_mean>()));

inline constexpr auto window_average = between_grids(rule<"average_windows_of_codes">(
    rounded = encoded(y = average_pool(shared(decoded(codes)), attr<"channels_last"> = lit<true>)),
    on_grids<ops::quantized_average_pool>()));

}  // namespace detail::code_fusion

template <>
inline constexpr auto detail::fusion_set<"codes"> = [] {
  using namespace detail::code_fusion;
  return pattern::rules(keep_codes, moves, lookups, global_average, mean, window_average, round_first,
                        round_parts);
}();

}  // namespace graft::passes
