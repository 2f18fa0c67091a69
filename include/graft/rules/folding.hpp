#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/ir/detail/dispute.hpp>
#include <graft/ir/detail/supersede.hpp>
#include <graft/ir/prune.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/rules/detail/common.hpp>
#include <graft/rules/tying.hpp>

#include <algorithm>
#include <optional>
#include <vector>

namespace graft::catalogue {
namespace detail {

inline std::vector<ir::value *> computed_now(rewriter& builder, const ir::node& node) {
  // Whatever the growth limit, or it would undo `tie_transposed_embedding`.
  if (node.is<ops::transpose>() && is_embedding(*node.input(0))) return {};
  return builder.fold(node);
}

/// The driver caps growth, so Tile, Expand and their like fold only while small, and a tied weight stays
/// tied.
inline constexpr auto fold_constants =
    rule<"fold_constants">(n, apply<computed_now>(n)).example(x * (a + b)).example(x + transpose(a));

inline std::optional<tensor> inferred_contents(const ir::node& node) {
  if (node.output_count() != 1 || !node.op().is(trait::pure) || !node.output().info.contents)
    return std::nullopt;
  const value_info& info = node.output().info;
  const std::optional<ints> numbers = to_extents(*info.contents);
  const std::optional<extents> shape = info.fixed_shape();
  return numbers && shape ? std::optional{tensor::of(*shape, *numbers).converted(info.type)} : std::nullopt;
}

/// Sizes that are fixed are constants, even those of a tensor whose other sizes are not.
inline constexpr auto fold_shape_arithmetic = rule<"fold_shape_arithmetic">(n, apply<inferred_contents>(n))
                                                  .example(gather(shape_of(x), list<1>), x = shaped<-1, 3>);

/// The bytes of a constant that a reader picks, if that is all that it does.
inline std::optional<std::size_t> picked_bytes(const ir::use& use) {
  const ir::node& reader = *use.user;
  const bool picks = use.index == 0 && (reader.is<ops::slice>() || reader.is<ops::gather>());
  if (!picks || !reader.is_used() || makes_output(reader) || ir::dispute_of(reader)) return std::nullopt;
  const auto is_known = [](const ir::value * v) { return v == nullptr || v->constant(); };
  const value_info& part = reader.output().info;
  const std::optional<extents> shape = part.fixed_shape();
  if (!shape || !std::ranges::all_of(reader.inputs(), is_known)) return std::nullopt;
  return byte_size(part.type, element_count(*shape));
}

/// The part that each reader of a constant picks; nothing unless they can all take its place at no cost.
inline std::vector<tensor> parts_of(const ir::value& whole) {
  std::size_t room = whole.constant().bytes().size();
  for (const ir::use& use : whole.uses()) {
    const std::optional<std::size_t> bytes = picked_bytes(use);
    if (!bytes || *bytes > room) return {};
    room -= *bytes;
  }
  graft::detail::lone_host host{thread_pool::serial()};
  std::vector<tensor> parts;
  for (const ir::use& use : whole.uses()) {
    std::vector<tensor> operands;
    for (const ir::value * v : use.user->inputs())
      operands.push_back(v != nullptr ? v->constant() : tensor{});
    try {
      parts.push_back(
          invoke<>(use.user->op(), use.user->attributes, operands, 1, host, os::allocate_spilled)[0]);
    } catch (const error&) {  // A bad index stays an error of the run.
      return {};
    }
  }
  return parts;
}

inline std::size_t split_constants(ir::graph& main) {
  std::vector<const ir::value *> shared;
  ir::for_each_written_graph(main, [&](const ir::graph& g) {
    for (const ir::value& source : g.sources()) {
      if (source.is_initializer() && source.uses().size() > 1) shared.push_back(&source);
    }
  });
  std::vector<ir::node *> folded;
  for (const ir::value * whole : shared) {
    std::vector<tensor> parts = parts_of(*whole);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      ir::node& reader = *folded.emplace_back(whole->uses()[i].user);
      ir::supersede(reader.output(), reader.owner().add_constant(std::move(parts[i])));
    }
  }
  const std::size_t count = folded.size();
  ir::erase_with_operands(std::move(folded), [](const ir::node& /*node*/) {});
  return count;
}

/// Folding one slice of a weight would grow the model, since the others keep the whole alive. Folding them
/// all does not. Exporters reorder the gates of an LSTM like this.
inline constexpr auto fold_slices_together = graph_rule<"fold_slices_together", whole_model<split_constants>>;

inline constexpr auto folding_rules = rules(fold_constants, fold_shape_arithmetic, fold_slices_together);

}  // namespace detail

using detail::folding_rules;

}  // namespace graft::catalogue
