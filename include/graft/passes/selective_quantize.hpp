#pragma once

#include <graft/passes/context.hpp>

#include <string_view>

namespace graft::passes {
namespace detail {

/// Returns the first opset that can say the result, or 0 if nothing changed.
template <class = void>
int quantize_selected(ir::graph& main, const pass_context& context);

}  // namespace detail

/// Stores as integers the weights that the rules in `pass_options::quantize` find, and no others.
struct selective_quantize {
  static constexpr std::string_view name = "selective_quantize";

  void operator()(model& m, pass_context& context) const {
    if (!context.options().quantize.empty() && detail::quantize_selected(m.graph(), context) == 0)
      context.report(severity::warning, "no weight was quantized");
  }
};

}  // namespace graft::passes

#ifndef GRAFT_COMPILED
#include <graft/passes/detail/selected_weights.hpp>
#endif
