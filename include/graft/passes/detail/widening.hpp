#pragma once

#include <graft/passes/detail/retyping.hpp>
#include <graft/passes/precision.hpp>
#include <graft/passes/precision_lists.hpp>

#include <algorithm>
#include <array>
#include <string_view>

namespace graft::passes::detail {

inline bool is_half(const ir::value* v) { return v != nullptr && half_floats.contains(v->info.type); }

/// The nodes from `first_new` on are those that widening made.
inline bool should_widen(const ir::node& n, std::size_t first_new) {
  // These have to see their operands rounded, or exist only to round them.
  constexpr auto stepped =
      std::to_array<std::string_view>({"BitCast", "CastLike", "Ceil", "FakeQuantize", "Floor", "Hardmax",
                                       "Mod", "Round", "Sign", "TopK", "Unique"});
  const op_descriptor& op = n.op();
  if (op.is(trait::foreign) || !op.is(trait::pure) || !op.domain.empty() || !n.bodies().empty() ||
      !n.is_used() || !has_typed_operands(n))
    return false;
  const auto was_widened = [&](const ir::value* v) {
    return is_half(v) && v->producer() != nullptr && v->producer()->id() >= first_new;
  };
  const auto any_input = [&](const auto& test) {
    return std::any_of(n.inputs().begin(), n.inputs().end(), test);
  };
  if (n.is<ops::cast>()) return n.output().info.type == element_type::float32 && any_input(was_widened);
  if (!is_half(&n.output()) || std::find(stepped.begin(), stepped.end(), op.name) != stepped.end())
    return false;
  // Moving data takes no arithmetic, so it only joins a stretch: a lookup leaves its table as it is.
  const bool only_moves =
      op.is(trait::injective) && !op.is(trait::elementwise) && op.name != "DequantizeLinear";
  return only_moves ? any_input(was_widened) : any_input(is_half);
}

}  // namespace graft::passes::detail

template <class>
std::size_t graft::widen_floats(ir::graph& main) {
  using namespace passes::detail;
  constexpr std::size_t most_converted = 4096;  // Rules want to see a bias or a scale as a constant.
  retyper widener{element_type::float32, most_converted};
  const std::size_t first_new = main.node_id_limit();
  std::size_t changed = 0;
  ir::infer_shapes(main);
  walk(main, [&](ir::node& n) {
    if (!should_widen(n, first_new) || ir::infer_shapes(n)) return;
    // The model's own Casts still round, but for those with which mixed precision feeds a product.
    const bool is_product = is_listed(n, passes::precision_lists::narrowed);
    widener.retype(
        n, [&](std::size_t i) { return is_half(n.input(i)); }, is_product ? 0 : first_new);
    ++changed;
  });
  if (changed > 0) erase_dead_nodes(main);
  return changed;
}
