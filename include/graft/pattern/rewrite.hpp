#pragma once

#include <graft/ir/model.hpp>
#include <graft/pattern/detail/rule_plan.hpp>
#include <graft/pattern/rewrite_options.hpp>
#include <graft/pattern/rule_set.hpp>

#ifndef GRAFT_COMPILED
#include <graft/pattern/detail/driver.hpp>
#endif

namespace graft {

/// Applies these rules and no others, in subgraphs too, until none fires. Fails if they keep undoing each
/// other.
inline rewrite_report rewrite(model& m, const pattern::rule_table& rules,
                              const rewrite_options& options = {}) {
  return pattern::detail::drive(m, {.own = {rules}}, options);
}

}  // namespace graft
