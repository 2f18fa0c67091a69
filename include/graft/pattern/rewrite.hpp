#pragma once

#include <graft/ir/model.hpp>
#include <graft/pattern/rewrite_options.hpp>
#include <graft/pattern/rule_set.hpp>

#include <span>

#ifndef GRAFT_COMPILED
#include <graft/pattern/detail/driver.hpp>
#endif

namespace graft {

namespace pattern::detail {
/// Applies several sets of rules together; at each node, the earlier sets are tried first.
template <class>
rewrite_report drive(model& m, std::span<const rule_table> sets, const rewrite_options& options);

#ifdef GRAFT_COMPILED
extern template rewrite_report drive<void>(model&, std::span<const rule_table>, const rewrite_options&);
#endif
}  // namespace pattern::detail

/// Applies these rules and no others, in subgraphs too, until none fires.
inline rewrite_report rewrite(model& m, const pattern::rule_table& rules,
                              const rewrite_options& options = {}) {
  return pattern::detail::drive<void>(m, std::span{&rules, 1}, options);
}

}  // namespace graft
