#pragma once

#include <graft/lower/fusion.hpp>
#include <graft/lower/fusion/detail/single_grid.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/fused_reductions.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/rules/common.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

/// Moving and pooling 8-bit codes instead of the floats that they stand for.
namespace graft::lower {
namespace detail::code_fusion {

using namespace catalogue::detail;

inline constexpr auto scale = constant<"scale">;
inline constexpr auto zero = constant<"zero">;
inline constexpr auto y_scale = constant<"y_scale">;
inline constexpr auto y_zero = constant<"y_zero">;
inline constexpr auto keepdims = attr_value<"keepdims">;
inline constexpr auto first_axis = attr_value<"first_axis">;
inline constexpr auto last_axis = attr_value<"last_axis">;
inline constexpr auto channels_last = attr_value<"channels_last">;
inline constexpr auto layout = attr<"channels_last"> = channels_last;

// With one scale the axis means nothing.
constexpr auto decoded(term auto codes) {
  return dequantize_linear(codes, scale, optional(zero), attr<"axis"> = attr_value<"x_axis">);
}
constexpr auto encoded(term auto numbers) {
  return quantize_linear(numbers, y_scale, optional(y_zero), attr<"axis"> = attr_value<"y_axis">);
}

inline bool has_bytes(const value_info& v) { return types::bytes.contains(v.type); }

constexpr auto from_codes(auto any_rule) {
  return any_rule.template when<is_ordinary_scale>(scale).template when<has_bytes>(x);
}

template <std::int64_t... Shape>
constexpr auto tried_on(auto any_rule, auto... more) {
  return any_rule.example(more..., x = typed<element_type::uint8, Shape...>, scale = lit<0.3>, zero = lit<7>);
}

/// op(DQ(x)) = DQ(op(x)) for an operator that only chooses among elements.
template <fixed_string Name, class Op>
constexpr auto on_codes(auto... settings) {
  return tried_on<1, 2, 4, 5>(
      from_codes(rule<Name>(op<Op>(shared(decoded(x)), rest, settings..., others),
                            dequantize_linear(op<Op>(x, rest, settings..., others), scale, zero))));
}

/// Q(op(x)) = op(Q(x)), which brings the Q to the kernel that makes x.
template <fixed_string Name, class Op>
constexpr auto after_rounding() {
  return rule<Name>(result = encoded(op<Op>(x, rest, others)),
                    op<Op>(quantize_linear(x, y_scale, y_zero), rest, others))
      .template when<is_ordinary_scale>(y_scale)
      .template when<has_bytes>(result)
      .example(x = shaped<2, 3, 4>, y_scale = lit<0.3>);
}

/// For Concat and Split: all the data has to be on one grid.
inline std::vector<ir::value*> regroup_codes(rewriter& builder, const ir::node& node) {
  std::vector<ir::value*> inputs{node.inputs().begin(), node.inputs().end()};
  const std::optional<single_grid> grid = grid_of_maker<ops::dequantize_linear>(*inputs[0]);
  const ir::node* decoder = inputs[0]->producer();
  for (ir::value*& data : std::span{inputs}.first(node.is<ops::split>() ? 1 : inputs.size())) {
    if (!grid || grid_of_maker<ops::dequantize_linear>(*data) != grid) return {};
    data = data->producer()->input(0);
  }
  std::vector<ir::value*> parts = builder.add_node(node.op(), inputs, node.attributes, node.output_count());
  for (ir::value*& part : parts)
    part = builder.add<ops::dequantize_linear>({part, decoder->input(1), decoder->input(2)});
  return parts;
}

inline constexpr auto joined = node_of<ops::concat, "joined">;
inline constexpr auto parted = node_of<ops::split, "parted">;
inline constexpr auto example_codes = dequantize_linear(x, scale, zero);

inline constexpr auto concat_codes =
    tried_on<2, 4>(rule<"concat_codes">(joined, apply<regroup_codes>(joined)),
                   concat(example_codes, example_codes, attr<"axis"> = lit<1>));
inline constexpr auto split_codes = tried_on<2, 4>(rule<"split_codes">(parted, apply<regroup_codes>(parted)),
                                                   output<1>(split(example_codes)));

inline bool restores_codes(const ir::value& codes) {
  const std::optional<single_grid> grid = grid_of_maker<ops::quantize_linear>(codes);
  return grid && grid == grid_of_maker<ops::dequantize_linear>(*codes.producer()->input(0));
}

inline constexpr auto keep_codes =
    tried_on<2, 4>(rule<"keep_codes">(result = encoded(shared(decoded(x))), x).when<restores_codes>(result),
                   quantize_linear(example_codes, scale, zero));

inline bool is_scaled_by_rows(const value_info& table, const tensor& scales, std::int64_t along) {
  return has_bytes(table) && table.rank() == 2 && scales.type() == element_type::float32 &&
         scales.size() > 1 && normalize_axis(along, 2) == 0;
}

/// An embedding table with a scale for each row: only the rows that a run asks for are decoded.
inline ir::value* decode_rows(rewriter& builder, ir::value* table, ir::value* scales, ir::value* zero_points,
                              ir::value* indices) {
  const auto rows = [&](ir::value* all) {
    return builder.add<ops::cast>({builder.add<ops::gather>({all, indices})},
                                  attr<"to"> = element_type::float32);
  };
  const auto by_row = [&](ir::value* entries) {
    return builder.add<ops::unsqueeze>({entries, builder.constant(tensor::list(ints{-1}))});
  };
  ir::value* centred =
      zero_points != nullptr ? builder.add<ops::sub>({rows(table), by_row(rows(zero_points))}) : rows(table);
  return builder.add<ops::mul>({centred, by_row(builder.add<ops::gather>({scales, indices}))});
}

inline constexpr auto gather_rows =
    rule<"gather_rows_of_codes">(gather(dequantize_linear(x, scale, optional(zero), attr<"axis"> = axis), y),
                                 apply<decode_rows>(x, scale, zero, y))
        .when<is_scaled_by_rows>(x, scale, axis)
        .example(x = typed<element_type::int8, 5, 3>, scale = shaped<5>, zero = typed<element_type::int8, 5>,
                 axis = lit<0>);

constexpr auto between_grids(auto any_rule) {
  return tried_on<2, 3, 5, 4>(from_codes(any_rule)
                                  .template when<is_ordinary_scale>(y_scale)
                                  .template when<has_bytes>(result)
                                  .approximate(),
                              y_scale = lit<0.2>);
}

template <class Op>
constexpr auto of_codes(auto... settings) {
  return op<Op>(x, scale, apply<zero_point_or_zero>(zero, x), y_scale,
                apply<zero_point_or_zero>(y_zero, result), settings...);
}

inline std::int64_t first_spatial_axis(bool is_last) { return is_last ? 1 : 2; }
inline std::int64_t last_spatial_axis(bool is_last, const value_info& image) {
  return to_int(image.rank().value_or(0)) - (is_last ? 2 : 1);
}

inline constexpr auto global_average = between_grids(rule<"average_images_of_codes">(
    result = encoded(global_average_pool(shared(decoded(x)), layout)),
    of_codes<ops::quantized_mean>(attr<"first_axis"> = apply<first_spatial_axis>(channels_last),
                                  attr<"last_axis"> = apply<last_spatial_axis>(channels_last, x))));

constexpr auto with_run(auto make) {
  return make(attr<"first_axis"> = first_axis, attr<"last_axis"> = last_axis, attr<"keepdims"> = keepdims);
}

inline constexpr auto mean = between_grids(with_run([](auto... run) {
  return rule<"average_axes_of_codes">(
      result = encoded(op<ops::reduce_axes>(shared(decoded(x)), attr<"statistic"> = word<"mean">, run...)),
      of_codes<ops::quantized_mean>(run...));
}));

template <fixed_string... Names>
constexpr auto window_average() {
  return rule<"average_windows_of_codes">(
      result = encoded(average_pool(shared(decoded(x)), attr<"channels_last"> = lit<true>,
                                    (attr<Names> = attr_value<Names>)...)),
      of_codes<ops::quantized_average_pool>((attr<Names> = attr_value<Names>)...));
}

}  // namespace detail::code_fusion

template <>
inline constexpr auto fusion_set<"codes"> = [] {
  using namespace detail::code_fusion;
  return pattern::rules(
      keep_codes, on_codes<"reshape_codes", ops::reshape>(), on_codes<"flatten_codes", ops::flatten>(),
      on_codes<"squeeze_codes", ops::squeeze>(), on_codes<"unsqueeze_codes", ops::unsqueeze>(),
      on_codes<"transpose_codes", ops::transpose>(), on_codes<"slice_codes", ops::slice>(),
      on_codes<"look_up_codes", ops::gather>(), on_codes<"max_pool_codes", ops::max_pool>(layout),
      concat_codes, split_codes, gather_rows, global_average, mean,
      between_grids(window_average<"auto_pad", "ceil_mode", "count_include_pad", "dilations", "kernel_shape",
                                   "pads", "strides">()),
      after_rounding<"round_before_reshape", ops::reshape>(),
      after_rounding<"round_before_flatten", ops::flatten>(),
      after_rounding<"round_before_transpose", ops::transpose>());
}();

}  // namespace graft::lower
