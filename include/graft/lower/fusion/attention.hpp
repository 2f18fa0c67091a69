#pragma once

#include <graft/lower/fusion.hpp>
#include <graft/lower/fusion/detail/head_trace.hpp>
#include <graft/lower/fusion/detail/split_biases.hpp>
#include <graft/ops/fused_attention.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/rules/common.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace graft::lower {
namespace detail::attention_fusion {

using namespace catalogue::detail;

inline constexpr auto query = value<"query">;
inline constexpr auto key = value<"key">;
inline constexpr auto val = value<"value">;
inline constexpr auto bias = value<"bias">;
inline constexpr auto mask = value<"mask">;
inline constexpr auto weights = value<"weights">;
inline constexpr auto factor = constant<"factor">;
inline constexpr auto divisor = constant<"divisor">;
inline constexpr auto fill = constant<"fill">;
inline constexpr auto perm = attr_value<"perm">;
inline constexpr auto earlier_perm = attr_value<"earlier_perm">;

inline float only_number(const tensor& t, std::size_t rank, float if_omitted) {
  require(!t || (t.size() == 1 && t.rank() <= rank), "expected a single number");
  return t ? t.item<float>() : if_omitted;
}

inline ir::value* fuse(rewriter& builder, ir::value& q, ir::value& k, ir::value& v, ir::value& w,
                       std::int64_t softmax_axis, const tensor& times, const tensor& over, ir::value* added,
                       ir::value* hidden, const tensor& filler) {
  const std::size_t rank = q.info.rank().value_or(0);
  if (rank < 2 || k.info.rank() != rank || v.info.rank() != rank || w.info.rank() != rank ||
      normalize_axis(softmax_axis, rank) + 1 != rank)
    return nullptr;
  const std::optional<single_grid> rounding = grid_of_maker<ops::dequantize_linear>(w);
  const head_trace::wishes scaled{.factor = true, .grid = rounding.has_value()};
  const std::array traced{head_trace{q, scaled}, head_trace{k, scaled}, head_trace{v, {.grid = scaled.grid}}};
  std::optional<floats> grids;
  if (!w.producer()->is<ops::softmax>()) {
    if (rounding != grid_of_maker<ops::quantize_linear>(*w.producer()->input(0))) return nullptr;
    grids.emplace();
    for (const std::optional<single_grid>& grid :
         {traced[0].grid, traced[1].grid, traced[2].grid, rounding}) {
      if (!grid) return nullptr;
      grids->insert(grids->end(),
                    {grid->scale, grid->zero_point, grid->type == element_type::int8 ? 1.0F : 0.0F});
    }
  }
  const float scale =
      traced[0].factor * traced[1].factor * only_number(times, rank, 1) / only_number(over, rank, 1);
  if (!is_finite(scale) || scale == 0) return nullptr;
  return builder.add<ops::fused_attention>(
      {traced[0].source, traced[1].source, traced[2].source, added, hidden},
      attr<"query_view"> = traced[0].view.spelled(), attr<"key_view"> = traced[1].view.spelled(),
      attr<"value_view"> = traced[2].view.spelled(), attr<"perm"> = ops::detail::first_integers(rank),
      attr<"scale"> = scale, attr<"fill"> = only_number(filler, rank, 0), attr<"grids"> = grids);
}

inline ir::value* fuse_unhidden(rewriter& builder, ir::value& q, ir::value& k, ir::value& v, ir::value& w,
                                std::int64_t softmax_axis, const tensor& times, const tensor& over,
                                ir::value* added) {
  return fuse(builder, q, k, v, w, softmax_axis, times, over, added, nullptr, {});
}

inline constexpr auto products = maybe(maybe(matmul(query, key) * factor) / divisor);

/// The softmax may be rounded to 8 bits, and `fuse` reads those two nodes itself. It also wants the last
/// axis, from which on there is nothing to flatten.
constexpr auto attending(term auto scores) {
  const auto exact =
      softmax(maybe(scores + bias), attr<"axis"> = axis, attr<"flatten"> = attr_value<"flatten">);
  const auto codes =
      maybe(quantize_linear(exact, values<"rounding">, other_attributes<"rounding_attributes">));
  return matmul(
      weights = maybe(dequantize_linear(codes, values<"decoding">, other_attributes<"decoding_attributes">)),
      val);
}

constexpr auto hiding(term auto hidden) {
  return apply<fuse>(query, key, val, weights, axis, factor, divisor, bias, hidden, fill);
}

// Chance seldom builds so large a pattern, so the examples spell out two heads with three queries and keys.
constexpr auto heads(term auto packed, term auto order) {
  return transpose(reshape(packed, list<0, 0, 2, 2>), attr<"perm"> = order);
}
constexpr auto example_products(term auto q, term auto k) { return matmul(q, k) / lit<3>; }
constexpr auto rounded(term auto numbers) { return dequantize_linear(quantize_linear(numbers, c, b), c, b); }

constexpr auto checked(auto attention_rule, auto hide) {
  const auto q = heads(x * lit<0.5>, list<0, 2, 1, 3>);
  const auto k = heads(output<1>(split(y, list<4, 4>, attr<"axis"> = lit<2>)), list<0, 2, 3, 1>);
  const auto v = heads(split(y, list<4, 4>, attr<"axis"> = lit<2>), list<0, 2, 1, 3>);
  const auto with = [&](auto any_rule, auto graph, auto... more) {
    return any_rule.example(graph, x = typed<element_type::float32, -1, 3, 4>,
                            y = typed<element_type::float32, 1, 3, 8>, z = shaped<2, 1, 3>,
                            mask = typed<element_type::boolean, 3, 3>, more...);
  };
  return with(with(attention_rule.template when<is_float32>(query).approximate(),
                   matmul(softmax(hide(example_products(q, k)) + z), v)),
              matmul(rounded(softmax(hide(example_products(rounded(q), rounded(k))) + z)), rounded(v)),
              c = lit<0.03>, b = typed<element_type::uint8>);
}

inline constexpr auto plain = checked(
    rule<"fuse_attention">(attending(products),
                           apply<fuse_unhidden>(query, key, val, weights, axis, factor, divisor, bias)),
    [](auto scores) { return scores; });

inline constexpr auto with_hidden =
    checked(rule<"fuse_attention_with_hidden_keys">(attending(where(mask, fill, products)), hiding(mask)),
            [](auto scores) { return where(mask, lit<-1e30>, scores); });

inline constexpr auto with_shown = checked(
    rule<"fuse_attention_with_shown_keys">(attending(where(mask, products, fill)), hiding(logical_not(mask))),
    [](auto scores) { return where(mask, scores, lit<-1e30>); });

inline constexpr auto example_parts =
    split(op<ops::fused_matmul>(shaped<2, 3>, shaped<3, 6>), list<2, 4>, attr<"axis"> = lit<1>);

inline constexpr auto biases_before_split =
    graph_rule<"add_biases_before_split", add_biases_before_splits>.example(
        outputs(example_parts + a,
                b + output<1>(split(output<1>(example_parts), list<1, 3>, attr<"axis"> = lit<-1>))),
        a = shaped<2>, b = shaped<3>);

/// Such an Expand often reads the shape of the scores, which would keep them alive.
inline constexpr auto unexpanded_mask =
    rule<"drop_expand_of_condition">(where(shared(expand(mask, y)), x, z), where(mask, x, z))
        .example(mask = typed<element_type::boolean, 1, 3>, y = list<2, 3>, x = shaped<>, z = shaped<2, 3>);

inline ints composed(const ints& first, const ints& second) {
  ints both;
  for (const std::int64_t position : second) both.push_back(first[to_size(position)]);
  return both;
}

/// The operator itself declines an order that moves the last axis.
inline constexpr auto merged_heads =
    rule<"fuse_transpose_into_attention">(
        transpose(op<ops::fused_attention>(rest, attr<"perm"> = earlier_perm, others), attr<"perm"> = perm),
        op<ops::fused_attention>(rest, attr<"perm"> = apply<composed>(earlier_perm, perm), others))
        .example(transpose(op<ops::fused_attention>(x, x, x, attr<"query_view"> = list<0, 2, 2, 0, 2, 1, 3>,
                                                    attr<"key_view"> = list<4, 2, 2, 0, 2, 3, 1>,
                                                    attr<"value_view"> = list<8, 2, 2, 0, 2, 1, 3>,
                                                    attr<"perm"> = list<1, 0, 2, 3>),
                           attr<"perm"> = list<0, 2, 1, 3>),
                 x = shaped<-1, 3, 12>);

}  // namespace detail::attention_fusion

template <>
inline constexpr auto fusion_set<"attention"> = [] {
  using namespace detail::attention_fusion;
  return pattern::rules(biases_before_split, unexpanded_mask, plain, with_hidden, with_shown, merged_heads);
}();

}  // namespace graft::lower
