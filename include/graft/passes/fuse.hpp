#pragma once

#include <graft/passes/context.hpp>

#include <string_view>

namespace graft::passes {

/// Applies the user's fusion rules, and then those in fusion/, stage by stage.
struct fuse {
  static constexpr std::string_view name = "fuse";

  template <class = void>
  void operator()(model& m, pass_context& context) const;
};

}  // namespace graft::passes

#ifndef GRAFT_COMPILED
#include <graft/passes/detail/fuse.hpp>
#endif
