#pragma once

#include <graft/ops/internal/fused_norm.hpp>
#include <graft/ops/internal/fused_reductions.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/softmax.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/passes/detail/standardized.hpp>
#include <graft/rules/detail/common.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

/// Reductions, pools, norms and softmax, brought to the forms that have a tuned kernel.
namespace graft::passes {
namespace detail::reduction_variants {

using namespace catalogue::detail;

inline constexpr auto keepdims = attr<"keepdims"> = attr_value<"keepdims">;
inline constexpr auto epsilon = attr<"epsilon"> = attr_value<"epsilon">;

/// The axes that a reduction takes, in order.
inline ints reduced(const std::optional<ints>& listed, const value_info& v) {
  require(v.rank() > 0U, "there are no axes, or their number is unknown");
  ints all;
  for (const std::size_t i : ops::detail::reduced_axes(listed.value_or(ints{}), v.shape->size(), false))
    all.push_back(to_int(i));
  std::ranges::sort(all);
  return all;
}

inline std::int64_t first_of(const ints& all) { return all.front(); }
inline std::int64_t last_of(const ints& all) { return all.back(); }
inline bool is_one_run(const ints& all) { return all.back() - all.front() + 1 == to_int(all.size()); }
inline bool has_gaps(const ints& all) { return !is_one_run(all); }

inline ints last_run(ints all) {
  while (has_gaps(all)) all.erase(all.begin());
  return all;
}
inline ints earlier_runs(const ints& all) { return {all.begin(), all.end() - to_int(last_run(all).size())}; }

inline constexpr auto taken = apply<reduced>(axes, x);
inline constexpr auto reduction =
    one_of<"reduction", ops::reduce_sum, ops::reduce_mean, ops::reduce_min, ops::reduce_max>;

/// The kernel takes one run of neighbouring axes at a time.
inline constexpr auto run_by_run =
    rule<"reduce_run_by_run">(reduction(x32, axes),
                              reduction(reduction(x, apply<last_run>(taken)), apply<earlier_runs>(taken)))
        .when<has_gaps>(taken)
        .approximate();

template <fixed_string Name, class Op, fixed_string Statistic>
inline constexpr auto reduce = rule<Name>(op<Op>(x32, optional(axes), keepdims),
                                          op<ops::reduce_axes>(x, attr<"first_axis"> = apply<first_of>(taken),
                                                               attr<"last_axis"> = apply<last_of>(taken),
                                                               keepdims, attr<"statistic"> = word<Statistic>))
                                   .template when<is_one_run>(taken)
                                   .approximate();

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
    rule<Name>(op<Op>(x32, attr<"axis"> = axis), transpose(op<Op>(transpose(x, exchange)), exchange));

inline constexpr auto rows = x32.shaped<any_axes, "n">();
inline constexpr auto scale = value<"scale">.shaped<"n">();
inline constexpr auto bias = value<"bias">.shaped<"n">();

inline constexpr auto layer_norm =
    rule<"layer_norm_of_rows">(layer_normalization(rows, scale, optional(bias), epsilon),
                               op<ops::fused_norm>(x, scale, bias, epsilon))
        .approximate();

inline constexpr auto rms_norm =
    rule<"rms_norm_of_rows">(rms_normalization(rows, scale, epsilon),
                             op<ops::fused_norm>(x, scale, epsilon, attr<"centres"> = lit<false>))
        .approximate();

/// Whether several axes are normalized, and the parameters have just those.
inline bool spans_axes(const value_info& v, std::int64_t first, std::span<ir::value * const> parameters) {
  if (!v.shape) return false;
  const std::span<const dim> row = std::span{*v.shape}.subspan(normalize_axis(first, v.shape->size()));
  return row.size() > 1 && std::ranges::all_of(parameters, [&](const ir::value * p) {
           return p->info.shape && same(*p->info.shape, row);
         });
}

inline constexpr auto norm = one_of<"norm", ops::layer_normalization, ops::rms_normalization>;

inline constexpr auto flat_norm =
    rule<"flatten_for_norm">(
        norm(x32, each(xs), attr<"axis"> = axis),
        reshape(norm(flatten(x, attr<"axis"> = axis), each(reshape(xs, list<-1>)), attr<"axis"> = lit<-1>),
                shape_of(x), attr<"allowzero"> = lit<true>))
        .when<spans_axes>(x, axis, xs)
        .approximate();

inline constexpr auto channels_last = attr<"channels_last"> = lit<true>;
inline constexpr auto groups = attr_value<"groups">;

inline std::int64_t group_size(std::int64_t channels, std::int64_t count) { return channels / count; }

inline constexpr auto instance_norm =
    rule<"instance_norm_by_moments">(
        op<ops::instance_normalization>(x32, scale, bias, epsilon, channels_last),
        apply<standardized>(x, scale, lit<1>, attr_value<"epsilon">) + bias)
        .approximate();

inline constexpr auto group_norm =
    rule<"group_norm_by_moments">(
        op<ops::group_normalization>(x32, scale, bias, epsilon, attr<"num_groups"> = groups, channels_last),
        apply<standardized>(x, scale, apply<group_size>(extent<"n">, groups), attr_value<"epsilon">) + bias)
        .approximate();

}  // namespace detail::reduction_variants

template <>
inline constexpr auto detail::variant_set<"reductions"> = [] {
  using namespace detail::reduction_variants;
  return pattern::variants(
      run_by_run, reduce<"sum_by_runs", ops::reduce_sum, "sum">,
      reduce<"mean_by_runs", ops::reduce_mean, "mean">, reduce<"min_by_runs", ops::reduce_min, "min">,
      reduce<"max_by_runs", ops::reduce_max, "max">,
      pool_channels_last<"max_pool_channels_last", ops::max_pool>,
      pool_channels_last<"average_pool_channels_last", ops::average_pool>,
      along_rows<"softmax_of_rows", ops::softmax>, along_rows<"log_softmax_of_rows", ops::log_softmax>,
      layer_norm, rms_norm, flat_norm, instance_norm, group_norm);
}();

}  // namespace graft::passes
