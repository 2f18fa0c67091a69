#pragma once

#include <graft/lower/variant.hpp>
#include <graft/ops/fused_norm.hpp>
#include <graft/ops/fused_reductions.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/softmax.hpp>
#include <graft/rules/common.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

/// Reductions, pools, norms and softmax, brought to the forms that have a tuned kernel.
namespace graft::lower {
namespace detail::reduction_variants {

using namespace catalogue::detail;

inline constexpr auto keepdims = attr_value<"keepdims">;
inline constexpr auto epsilon = attr_value<"epsilon">;
inline constexpr auto scale = value<"scale">;
inline constexpr auto bias = value<"bias">;

/// One ReduceAxes for each run of neighbouring axes, the last first.
inline ir::value* by_runs(rewriter& builder, ir::value* data, const std::optional<ints>& listed, bool keep,
                          std::string_view statistic) {
  if (!data->info.shape) return nullptr;
  std::vector<std::size_t> left =
      ops::detail::reduced_axes(listed.value_or(ints{}), data->info.shape->size(), false);
  if (left.empty()) return nullptr;
  std::sort(left.begin(), left.end());
  while (!left.empty()) {
    const std::size_t last = left.back();
    std::size_t first = last;
    for (left.pop_back(); !left.empty() && left.back() + 1 == first; left.pop_back()) --first;
    data = builder.add<ops::reduce_axes>({data}, attr<"first_axis"> = first, attr<"last_axis"> = last,
                                         attr<"keepdims"> = keep, attr<"statistic"> = statistic);
  }
  return data;
}

template <fixed_string Name, class Op, fixed_string Statistic>
inline constexpr auto reduce = rule<Name>(op<Op>(x, optional(axes), attr<"keepdims"> = keepdims),
                                          apply<by_runs>(x, axes, keepdims, word<Statistic>))
                                   .template when<is_float32>(x)
                                   .approximate()
                                   .example(x = shaped<2, 3, -1, 5>, axes = list<3, 0, 1>);

inline bool is_image(const value_info& v) {
  return (types::float32 | types::bytes).contains(v.type) && (v.rank() == 3 || v.rank() == 4);
}
inline ints channels_last_order(const value_info& v) {
  return ops::detail::to_channels_last(ops::detail::first_integers(*v.rank()));
}
inline ints channels_first_order(const value_info& v) {
  return ops::detail::to_channels_first(ops::detail::first_integers(*v.rank()));
}

/// For a pool that the layout pass left alone.
template <fixed_string Name, class Op>
inline constexpr auto pool_channels_last =
    rule<Name>(op<Op>(x, others), transpose(op<Op>(transpose(x, attr<"perm"> = apply<channels_last_order>(x)),
                                                   attr<"channels_last"> = lit<true>, others),
                                            attr<"perm"> = apply<channels_first_order>(x)))
        .template when<is_image>(x);

/// The order that exchanges an axis with the last, unless it is the last.
inline std::optional<ints> exchanging(std::int64_t which, const value_info& v) {
  if (!v.shape || normalize_axis(which, v.shape->size()) + 1 == v.shape->size()) return std::nullopt;
  ints order = ops::detail::first_integers(v.shape->size());
  std::swap(order[normalize_axis(which, order.size())], order.back());
  return order;
}

inline constexpr auto exchange = attr<"perm"> = apply<exchanging>(axis, x);

template <fixed_string Name, class Op>
inline constexpr auto along_rows =
    rule<Name>(op<Op>(x, attr<"axis"> = axis), transpose(op<Op>(transpose(x, exchange)), exchange))
        .template when<is_float32>(x);

/// Several normalized axes are flattened into one.
inline ir::value* norm_of_rows(rewriter& builder, ir::value* data, ir::value* gain, ir::value* shift,
                               std::int64_t first, float small, bool centres) {
  if (!data->info.shape) return nullptr;
  const std::span<const dim> row =
      std::span{*data->info.shape}.subspan(normalize_axis(first, data->info.shape->size()));
  for (const ir::value* parameter : {gain, shift}) {
    if (parameter != nullptr && !(parameter->info.shape && same(*parameter->info.shape, row))) return nullptr;
  }
  const auto normalize = [&](const std::vector<ir::value*>& inputs) {
    return builder.add<ops::fused_norm>(inputs, attr<"epsilon"> = small, attr<"centres"> = centres);
  };
  if (row.size() == 1) return normalize({data, gain, shift});
  const auto flat = [&](ir::value* parameter) {
    return parameter != nullptr
               ? builder.add<ops::reshape>({parameter, builder.constant(tensor::list(ints{-1}))})
               : nullptr;
  };
  ir::value* rows =
      normalize({builder.add<ops::flatten>({data}, attr<"axis"> = first), flat(gain), flat(shift)});
  return builder.add<ops::reshape>({rows, builder.add<ops::shape_of>({data})}, attr<"allowzero"> = true);
}

inline ir::value* rms_of_rows(rewriter& builder, ir::value* data, ir::value* gain, std::int64_t first,
                              float small) {
  return norm_of_rows(builder, data, gain, nullptr, first, small, false);
}

inline constexpr auto layer_norm =
    rule<"layer_norm_of_rows">(
        layer_normalization(x, scale, optional(bias), attr<"axis"> = axis, attr<"epsilon"> = epsilon),
        apply<norm_of_rows>(x, scale, bias, axis, epsilon, lit<true>))
        .when<is_float32>(x)
        .approximate()
        .example(x = shaped<-1, 3, 4>, scale = shaped<4>, bias = shaped<4>, axis = lit<-1>)
        .example(x = shaped<-1, 3, 4>, scale = shaped<3, 4>, bias = shaped<3, 4>, axis = lit<1>);

inline constexpr auto rms_norm =
    rule<"rms_norm_of_rows">(rms_normalization(x, scale, attr<"axis"> = axis, attr<"epsilon"> = epsilon),
                             apply<rms_of_rows>(x, scale, axis, epsilon))
        .when<is_float32>(x)
        .approximate()
        .example(x = shaped<-1, 3, 4>, scale = shaped<4>, axis = lit<-1>);

}  // namespace detail::reduction_variants

template <>
inline constexpr auto variant_set<"reductions"> = [] {
  using namespace detail::reduction_variants;
  return pattern::variants(
      reduce<"sum_by_runs", ops::reduce_sum, "sum">, reduce<"mean_by_runs", ops::reduce_mean, "mean">,
      reduce<"min_by_runs", ops::reduce_min, "min">, reduce<"max_by_runs", ops::reduce_max, "max">,
      pool_channels_last<"max_pool_channels_last", ops::max_pool>,
      pool_channels_last<"average_pool_channels_last", ops::average_pool>,
      along_rows<"softmax_of_rows", ops::softmax>, along_rows<"log_softmax_of_rows", ops::log_softmax>,
      layer_norm, rms_norm);
}();

}  // namespace graft::lower
