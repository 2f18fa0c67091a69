#pragma once

#include <graft/passes/context.hpp>
#include <graft/rules/catalogue.hpp>

#include <array>
#include <string_view>

namespace graft::passes {

/// Applies the user's rules and the catalogue.
struct subgraph_rewrite {
  static constexpr std::string_view name = "subgraph_rewrite";

  void operator()(model& m, pass_context& context) const {
    context.rewrite(m, std::array{context.options().rewrites, catalogue::table()});
  }
};

}  // namespace graft::passes
