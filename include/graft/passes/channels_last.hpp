#pragma once

#include <graft/passes/context.hpp>

#include <string_view>

namespace graft::passes {
namespace detail {

template <class = void>
void move_channels_last(ir::graph& main, const node_filter& stays);

}  // namespace detail

/// What would end a region as exporters spell it, in a form that can join one.
template <class = void>
pattern::rule_table channels_first_rules();

/// Gives convolutions, pools and group norms of rank 3 and 4 the layout [N, spatial..., C], and carries it
/// through the nodes behind them as far as it can. Transposes stand only at the borders, and weights stay as
/// they are. So does a node that one of your rules or devices takes as it is.
struct channels_last {
  static constexpr std::string_view name = "channels_last";

  void operator()(model& m, pass_context& context) const {
    const pass_options& options = context.options();
    if (!options.channels_last) return;
    m.opset = internal_opset;
    const pattern::detail::rule_plan yours{.pending = {options.rewrites, options.variants, options.fusions},
                                           .reserved = options.reserved};
    context.rewrite(m, {.built_in = {channels_first_rules()}, .pending = yours.pending});
    detail::move_channels_last(m.graph(), pattern::detail::claimed_by(yours, options.rules));
  }
};

}  // namespace graft::passes

#ifndef GRAFT_COMPILED
#include <graft/passes/detail/layout_mover.hpp>
#include <graft/passes/detail/layout_rules.hpp>
#endif
