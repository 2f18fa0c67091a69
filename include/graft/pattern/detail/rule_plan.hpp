#pragma once

#include <graft/ir/model.hpp>
#include <graft/ir/node_filter.hpp>
#include <graft/pattern/rewrite_options.hpp>
#include <graft/pattern/rule_info.hpp>

#include <vector>

namespace graft::pattern::detail {

/// The rules of one run of the driver, and what they have to respect.
struct rule_plan {
  /// The user's. They go first, and Graft's neither undo them nor take their matches.
  std::vector<rule_table> own = {};
  std::vector<rule_table> built_in = {};
  /// The user's rules of later stages, whose matches Graft's leave alone too.
  std::vector<rule_table> pending = {};
  /// The nodes that the user's devices take as they are.
  node_filter reserved = {};
  /// If set, the user's rules fire only on matches that have such a node, and then however they round.
  node_filter must_go = {};
};

/// Applies the rules until none fires.
template <class = void>
rewrite_report drive(model& m, const rule_plan& plan, const rewrite_options& options);

/// Says of a node whether it is reserved, or a part of a match that a pending rule would fire on. It refers
/// to the plan.
template <class = void>
node_filter claimed_by(const rule_plan& plan, const rewrite_options& options);

#ifdef GRAFT_COMPILED
extern template rewrite_report drive<>(model&, const rule_plan&, const rewrite_options&);
extern template node_filter claimed_by<>(const rule_plan&, const rewrite_options&);
#endif

}  // namespace graft::pattern::detail
