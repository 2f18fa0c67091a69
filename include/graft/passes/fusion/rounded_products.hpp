#pragma once

#include <graft/ops/internal/rounded_products.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/passes/fusion/detail/sibling_products.hpp>
#include <graft/rules/detail/common.hpp>

#include <array>

// Products of block weights with activations that are rounded to 8 bits. Those that share their data round it
// once, and share out their columns among the threads together.
namespace graft::passes {
namespace detail::rounded_fusions {

using namespace catalogue::detail;

inline constexpr auto layer = node_of<ops::weight_only_matmul, "layer">;
inline constexpr auto gate = node_of<ops::rounded_matmul, "gate">;
inline constexpr auto up = node_of<ops::rounded_matmul, "up">;

inline bool has_whole_blocks(const ir::node& product) {
  using op = ops::weight_only_matmul;
  return ops::detail::scale_blocks::of(product.input(1)->info.fixed_shape().value_or(extents{}),
                                       product.input(op::scales)->info.fixed_shape().value_or(extents{}),
                                       product.attribute<op, "axis">(), product.attribute<op, "block_size">())
      .has_whole_runs(ops::rounded_matmul::block, product.attribute<op, "transB">());
}

template <class Op>
constexpr auto example_layer(term auto codes, auto... more) {
  return op<Op>(x, codes, input<"scales"> = lit<0.01>, attr<"algorithm"> = word<"packed">, more...);
}

inline constexpr auto example_codes = typed<element_type::int8, 40, 3>;
inline constexpr auto bent = attr<"activation"> = word<"silu">;

inline tensor whole_numbers() { return tensor::of({1, 40}, floats(40, 127)); }

inline constexpr auto round_activations =
    rule<"round_activations">(layer, amend<ops::rounded_matmul>(layer))
        .when<has_whole_blocks>(layer)
        .approximate()
        .assuming<"8 bits are enough for a product's data, with a scale for every 32 elements">()
        .example(example_layer<ops::weight_only_matmul>(example_codes), x = apply<whole_numbers>());

inline ir::value * gated(rewriter& builder, const ir::node& first, const ir::node& second) {
  if (!is_lone_layer(first) || !are_siblings(first, second) ||
      !same_shape(first.output().info, second.output().info))
    return nullptr;
  std::vector<attribute_value> slots = first.attributes;
  slots[attribute_index<ops::rounded_matmul, "gated">] = std::int64_t{1};
  return builder.add_node(first.op(), joined_operands(std::array{&first, &second}), std::move(slots), 1)[0];
}

inline constexpr auto fuse_gate =
    rule<"fuse_gate">(gate * up, apply<gated>(gate, up))
        .example(example_layer<ops::rounded_matmul>(c, bent) * example_layer<ops::rounded_matmul>(b),
                 x = shaped<2, 40>, c = example_codes, b = example_codes);

inline constexpr auto merge_siblings =
    graph_rule<"merge_sibling_products", merge_sibling_products>.last().example(
        outputs(example_layer<ops::rounded_matmul>(c), example_layer<ops::rounded_matmul>(b)),
        x = shaped<2, 40>, c = example_codes, b = typed<element_type::int8, 40, 5>);

}  // namespace detail::rounded_fusions

template <>
inline constexpr auto detail::fusion_set<"rounded_products"> = [] {
  using namespace detail::rounded_fusions;
  return pattern::rules(round_activations, fuse_gate, merge_siblings);
}();

}  // namespace graft::passes
