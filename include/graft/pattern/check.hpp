#pragma once

#include <graft/pattern/check_options.hpp>
#include <graft/pattern/check_report.hpp>
#include <graft/pattern/rule_set.hpp>

#ifndef GRAFT_COMPILED
#include <graft/pattern/detail/testing/examiner.hpp>
#endif

namespace graft {

namespace pattern::detail::testing {
template <class>
check_report examine(const rule_table& rules, const check_options& options);
}  // namespace pattern::detail::testing

/// Tests each rule alone, from its own definition: `CHECK(graft::check(mine))`.
///
/// It builds graphs from the pattern and the examples, with varied shapes, types, attributes and values,
/// rewrites them, and runs both versions. The results have to be equal, NaN included; those of an approximate
/// rule may differ by as much as rounding errors in the original could explain. A failure comes with a small
/// counterexample. A rule fails too if it never fires, or if one of its examples does not.
template <class = void>
[[nodiscard]] check_report check(const pattern::rule_table& rules, const check_options& options = {}) {
  return pattern::detail::testing::examine<void>(rules, options);
}

}  // namespace graft
