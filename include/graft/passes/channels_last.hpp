#pragma once

#include <graft/passes/context.hpp>

#include <string_view>

namespace graft::passes {
namespace detail {

template <class = void>
void move_channels_last(ir::graph& main);

#ifdef GRAFT_COMPILED
extern template void move_channels_last<>(ir::graph&);
#endif

}  // namespace detail

/// Gives convolutions and pools of rank 3 and 4 the layout [N, spatial..., C], and carries it through the
/// nodes behind them as far as it can. Transposes stand only at the borders, and weights stay as they are.
struct channels_last {
  static constexpr std::string_view name = "channels_last";

  void operator()(model& m, pass_context& context) const {
    if (!context.options().channels_last) return;
    m.opset = internal_opset;
    detail::move_channels_last(m.graph());
  }
};

}  // namespace graft::passes

#ifndef GRAFT_COMPILED
#include <graft/passes/detail/layout_mover.hpp>
#endif
