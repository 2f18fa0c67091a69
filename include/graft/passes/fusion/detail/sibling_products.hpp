#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ir/prune.hpp>
#include <graft/ops/internal/rounded_products.hpp>

#include <algorithm>
#include <cstddef>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace graft::passes::detail {

/// Whether a node is a RoundedMatMul of one layer, all of which is stored.
inline bool is_lone_layer(const ir::node& n) {
  return n.is<ops::rounded_matmul>() && n.input(ops::rounded_matmul::layer_at(1).weights) == nullptr &&
         std::ranges::all_of(n.inputs().subspan(1),
                             [](const ir::value * v) { return v == nullptr || v->constant(); });
}

/// Whether `other` can join `first`, which has the same data.
inline bool are_siblings(const ir::node& first, const ir::node& other) {
  using op = ops::rounded_matmul;
  return &first != &other && is_lone_layer(other) && other.input(0) == first.input(0) &&
         &other.owner() == &first.owner() && other.input(ops::detail::fused_input::residual) == nullptr &&
         other.attribute<op, "activation">() == "none" &&
         other.attribute<op, "transB">() == first.attribute<op, "transB">() &&
         other.attribute<op, "axis">() == first.attribute<op, "axis">() &&
         other.attribute<op, "block_size">() == first.attribute<op, "block_size">();
}

inline std::vector<ir::value *> joined_operands(std::span<const ir::node * const> layers) {
  constexpr ops::rounded_matmul::layer own = ops::rounded_matmul::layer_at(0);
  std::vector<ir::value *> operands{layers[0]->inputs().begin(), layers[0]->inputs().end()};
  operands.resize(ops::rounded_matmul::layer_at(1).weights);
  for (const ir::node * sibling : layers.subspan(1)) {
    for (const std::size_t index : {own.weights, own.bias, own.scales, own.zero_points})
      operands.push_back(sibling->input(index));
  }
  return operands;
}

/// Makes one node of the layers that read one value, where the first of them stood.
inline std::size_t merge_sibling_products(ir::graph& g) {
  std::vector<ir::node *> merged;
  std::set<const ir::value *> sought;
  for (ir::node& first : g.nodes()) {
    if (!is_lone_layer(first) || !sought.insert(first.input(0)).second) continue;
    std::vector<ir::node *> layers{&first};
    for (const ir::use& use : first.input(0)->uses()) {
      if (use.index == 0 && are_siblings(first, *use.user)) layers.push_back(use.user);
    }
    if (layers.size() == 1) continue;
    ir::node& all = ir::builder{first}.add_node(
        first.op(), layers.size(), joined_operands({layers.data(), layers.size()}), first.attributes);
    all.name = first.name;
    for (std::size_t i = 0; i < layers.size(); ++i) {
      all.output(i).name = layers[i]->output().name;
      layers[i]->output().replace_uses_with(all.output(i));
      merged.push_back(layers[i]);
    }
  }
  ir::erase_with_operands(merged, [](const ir::node& /*erased*/) {});
  return merged.size();
}

}  // namespace graft::passes::detail
