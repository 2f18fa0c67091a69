#pragma once

#include <graft/passes/context.hpp>
#include <graft/passes/precision.hpp>

#include <string_view>

namespace graft::passes {

/// Applies `narrow_floats`, if the options ask for a precision.
struct mixed_precision {
  static constexpr std::string_view name = "mixed_precision";

  void operator()(model& m, pass_context& context) const {
    const pass_options& options = context.options();
    if (options.precision == element_type::float32) return;
    if (narrow_floats(m.graph(), options.precision, options.keep_float32).narrowed == 0)
      context.report(severity::warning, text("no node became ", options.precision));
  }
};

}  // namespace graft::passes
