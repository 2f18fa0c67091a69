#pragma once

#include <graft/ops/internal/fused_attention.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/passes/fusion/detail/head_trace.hpp>
#include <graft/passes/fusion/detail/split_biases.hpp>
#include <graft/rules/detail/common.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

namespace graft::passes {
namespace detail::attention_fusion {

using namespace catalogue::detail;

inline constexpr auto query = value<"query">;
inline constexpr auto key = value<"key">;
inline constexpr auto val = value<"value">;
inline constexpr auto bias = value<"bias">;
inline constexpr auto mask = value<"mask">;
inline constexpr auto weights = value<"weights">.of<types::float32>();
inline constexpr auto softmax_result = value<"softmax">;
inline constexpr auto factor = constant<"factor">;
inline constexpr auto divisor = constant<"divisor">;
inline constexpr auto fill = constant<"fill">;

inline ints same_order(const value_info& v) { return ops::detail::first_integers(v.rank().value_or(0)); }

/// 1 if it is omitted.
inline float only_number(const tensor& t, const value_info& scores) {
  require(!t || (t.size() == 1 && t.rank() <= scores.rank()), "expected a single number");
  return t ? t.item<float>() : 1;
}

inline std::optional<float> scale_of(path q, path k, float times, float over, const value_info& scores) {
  const float scale = traced(q, scores).factor * traced(k, scores).factor * times / over;
  return is_finite(scale) && scale != 0 ? std::optional{scale} : std::nullopt;
}

inline std::optional<floats> grids_of(path q, path k, path v, const ir::value& rounded) {
  const std::optional<per_tensor_grid> own = grid_of_maker<ops::dequantize_linear>(rounded);
  if (own != grid_of_maker<ops::quantize_linear>(*rounded.producer()->input(0))) return std::nullopt;
  floats all;
  for (const auto& grid :
       {traced(q, rounded.info).grid, traced(k, rounded.info).grid, traced(v, rounded.info).grid, own}) {
    if (!grid) return std::nullopt;
    all.insert(all.end(), {grid->scale, grid->zero_point, grid->type == element_type::int8 ? 1.0F : 0.0F});
  }
  return all;
}

/// Softmax(Q·K + bias)·V. Exporters put the nodes that make the heads in any order, so each operand is a
/// chain, which may also have the operators in `Rounding`. A node in it that has other readers stays for
/// them.
template <class... Rounding>
struct attention {
  template <fixed_string Name, class... Scaling>
  static constexpr auto steps =
      one_of<Name, ops::transpose, ops::reshape, ops::split, Scaling..., Rounding...>;
  static constexpr auto q = steps<"q", ops::mul, ops::div>;
  static constexpr auto k = steps<"k", ops::mul, ops::div>;
  static constexpr auto v = steps<"v">;

  static constexpr auto read(auto step, term auto source) {
    return shared(through<is_readable>(step, source));
  }

  static constexpr auto products = maybe(maybe(matmul(read(q, query), read(k, key)) * factor) / divisor);

  /// From the last axis on, there is nothing to flatten.
  static constexpr auto exact(term auto scores) {
    return softmax(maybe(scores + bias), attr<"flatten"> = attr_value<"flatten">);
  }

  static constexpr auto fused(auto... more) {
    return op<ops::fused_attention>(
        query, key, val, bias, attr<"query_view"> = apply<view_of>(q, query),
        attr<"key_view"> = apply<view_of>(k, key), attr<"value_view"> = apply<view_of>(v, val),
        attr<"perm"> = apply<same_order>(weights),
        attr<"scale"> = apply<scale_of>(q, k, apply<only_number>(factor, weights),
                                        apply<only_number>(divisor, weights), weights),
        more...);
  }
};

/// PyTorch gives zeros for a row that is masked whole.
constexpr auto without_nan(term auto shares) {
  return where(op<ops::is_not_a_number>(shares), lit<0>, softmax_result);
}

// Chance seldom builds so large a pattern, so the examples spell out two heads with three queries and keys.
constexpr auto heads(term auto packed, term auto order) {
  return transpose(reshape(packed, list<0, 0, 2, 2>), attr<"perm"> = order);
}

constexpr auto example_attention(auto round, auto hide) {
  const auto halves = split(typed<element_type::float32, 1, 3, 8>, list<4, 4>, attr<"axis"> = lit<2>);
  const auto q = heads(typed<element_type::float32, -1, 3, 4> * lit<0.5>, list<0, 2, 1, 3>);
  const auto scores = hide(matmul(round(q), round(heads(output<1>(halves), list<0, 2, 3, 1>))) / lit<3>);
  return matmul(round(softmax(scores + shaped<2, 1, 3>)), round(heads(halves, list<0, 2, 1, 3>)));
}

/// `hide` puts a mask on the scores, and `more` gives it to the kernel.
template <fixed_string Name, fixed_string IntegerName>
constexpr auto attention_rules(auto hide, auto... more) {
  using plain = attention<>;
  using coded = attention<ops::dequantize_linear, ops::quantize_linear>;
  const auto rounded =
      dequantize_linear(quantize_linear(coded::exact(hide(coded::products, mask, fill)), rest, others),
                        values<"decoding">, other_attributes<"decoding_attributes">);
  const auto hidden = [hide](auto scores) {
    return hide(scores, typed<element_type::boolean, 3, 3>, lit<-1e30>);
  };
  const auto to_8_bits = [](auto numbers) { return dequantize_linear(quantize_linear(numbers, c, b), c, b); };
  const auto shares = softmax_result = plain::exact(hide(plain::products, mask, fill));
  return rules(
      rule<Name>(matmul(weights = either(shares, without_nan(shares)), plain::read(plain::v, val)),
                 plain::fused(attr<"nan_to_zero"> = apply<are_apart>(weights, softmax_result), more...))
          .approximate()
          .example(example_attention(std::identity{}, hidden)),
      rule<IntegerName>(
          matmul(weights = rounded, coded::read(coded::v, val)),
          coded::fused(attr<"grids"> = apply<grids_of>(coded::q, coded::k, coded::v, weights), more...))
          .approximate()
          .example(example_attention(to_8_bits, hidden), c = lit<0.03>, b = typed<element_type::uint8>));
}

inline constexpr auto filled = attr<"fill"> = apply<only_number>(fill, weights);

inline constexpr auto attentions =
    rules(attention_rules<"fuse_attention", "fuse_integer_attention">(
              [](auto scores, auto /*mask*/, auto /*fill*/) { return scores; }),
          attention_rules<"fuse_attention_with_hidden_keys", "fuse_integer_attention_with_hidden_keys">(
              [](auto scores, auto is_hidden, auto number) { return where(is_hidden, number, scores); },
              input<"hidden"> = mask, filled),
          attention_rules<"fuse_attention_with_shown_keys", "fuse_integer_attention_with_shown_keys">(
              [](auto scores, auto is_shown, auto number) { return where(is_shown, scores, number); },
              input<"hidden"> = logical_not(mask), filled));

inline constexpr auto example_parts =
    split(op<ops::fused_matmul>(shaped<2, 3>, shaped<3, 6>), list<2, 4>, attr<"axis"> = lit<1>);

inline constexpr auto biases_before_split =
    graph_rule<"add_biases_before_split", add_biases_before_splits>.example(
        outputs(example_parts + a,
                b + output<1>(split(output<1>(example_parts), list<1, 3>, attr<"axis"> = lit<-1>))),
        a = shaped<2>, b = shaped<3>);

/// Whether a Reshape cuts some of the columns of `whole` into heads, but also regroups its rows in a way that
/// may change them.
inline bool regroups_rows(const value_info& whole, path splits, const value_info& cut) {
  if (splits.empty() || whole.rank() < 2U || cut.rank() != *whole.rank() + 1 ||
      !whole.shape->back().is_number())
    return false;
  const std::size_t rows = *whole.rank() - 1;
  const std::optional<extents> head = to_extents(std::span{*cut.shape}.last(2));
  return head && element_count(*head) > 0 && same(splits[0]->info.shape->back(), element_count(*head)) &&
         !same(std::span{*whole.shape}.first(rows), std::span{*cut.shape}.first(rows));
}

inline bool splits_columns(path splits) {
  const ir::node& last = *splits.back()->producer();
  const std::optional<std::size_t> rank = last.input(0)->info.rank();
  return rank && normalize_axis(last.attribute<ops::split, "axis">(), *rank) + 1 == *rank;
}

inline ints width_of(const value_info& v) { return {v.shape->back().number()}; }

inline ints same_rows_in_heads(const value_info& cut) {
  ints target(cut.shape->size() - 2, 0);
  for (const dim& size : std::span{*cut.shape}.last(2)) target.push_back(size.number());
  return target;
}

inline constexpr auto splits = one_of<"splits", ops::split>;
inline constexpr auto regrouped =
    reshape(x, concat(slice(y, list<0>, list<-2>), apply<width_of>(x), attr<"axis"> = lit<0>), others);

/// Cross-attention often takes its batch size from another input, which may differ. Regrouping the rows first
/// costs nothing, and leaves Splits and a Reshape that attention can read through.
inline constexpr auto rows_before_heads =
    rule<"regroup_rows_before_split">(
        result = reshape(shared(through<splits_columns>(splits, x32)), y, others),
        reshape(through(splits, regrouped), apply<same_rows_in_heads>(result)))
        .when<regroups_rows>(x, splits, result)
        .example(reshape(output<1>(split(shaped<2, 3, 10>, list<4, 6>, attr<"axis"> = lit<2>)),
                         list<3, -1, 2, 3>));

/// Such an Expand often reads the shape of the scores, which would keep them alive.
inline constexpr auto unexpanded_mask =
    rule<"drop_expand_of_condition">(where(shared(expand(mask, y)), x, z), where(mask, x, z));

inline constexpr auto perm = attr_value<"perm">;
inline constexpr auto earlier_perm = attr_value<"earlier_perm">;

inline ints composed(const ints& first, const ints& second) {
  ints both;
  for (const std::int64_t position : second) both.push_back(first[to_size(position)]);
  return both;
}

/// The operator itself declines an order that moves the last axis.
inline constexpr auto merged_heads =
    rule<"fuse_transpose_into_attention">(
        transpose(y = op<ops::fused_attention>(rest, attr<"perm"> = earlier_perm), attr<"perm"> = perm),
        amend(y, attr<"perm"> = apply<composed>(earlier_perm, perm)))
        .example(transpose(op<ops::fused_attention>(x, x, x, attr<"query_view"> = list<0, 2, 2, 0, 2, 1, 3>,
                                                    attr<"key_view"> = list<4, 2, 2, 0, 2, 3, 1>,
                                                    attr<"value_view"> = list<8, 2, 2, 0, 2, 1, 3>,
                                                    attr<"perm"> = list<1, 0, 2, 3>),
                           attr<"perm"> = list<0, 2, 1, 3>),
                 x = shaped<-1, 3, 12>);

}  // namespace detail::attention_fusion

template <>
inline constexpr auto detail::fusion_set<"attention"> = [] {
  using namespace detail::attention_fusion;
  return pattern::rules(biases_before_split, rows_before_heads, unexpanded_mask, attentions, merged_heads);
}();

}  // namespace graft::passes
