#pragma once

#include <graft/passes/context.hpp>
#include <graft/rules/catalogue.hpp>

#include <string_view>

namespace graft::passes {

/// What tidies the borders of a layout, beyond the catalogue.
template <class = void>
pattern::rule_table layout_rules();

/// Applies the user's rules and the catalogue. Binary kernels are found from FakeQuantize, so QONNX's
/// BipolarQuant becomes that.
struct subgraph_rewrite {
  static constexpr std::string_view name = "subgraph_rewrite";

  void operator()(model& m, pass_context& context) const {
    const pass_options& options = context.options();
    context.rewrite(m,
                    {.own = {options.rewrites},
                     .built_in = {catalogue::table(), layout_rules()},
                     .pending = {options.variants, options.fusions}},
                    {"read_bipolar_quant"});
  }
};

}  // namespace graft::passes

#ifndef GRAFT_COMPILED
#include <graft/passes/detail/layout_rules.hpp>
#endif
