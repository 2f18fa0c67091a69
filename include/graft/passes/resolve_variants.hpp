#pragma once

#include <graft/passes/context.hpp>

#include <string_view>

namespace graft::passes {

/// Replaces operators by those that name an algorithm: the user's variants first, and then those in
/// variants/.
struct resolve_variants {
  static constexpr std::string_view name = "resolve_variants";

  template <class = void>
  void operator()(model& m, pass_context& context) const;
};

}  // namespace graft::passes

#ifndef GRAFT_COMPILED
#include <graft/passes/detail/resolve_variants.hpp>
#endif
