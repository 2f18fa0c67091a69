#pragma once

#include <graft/lower/detail/expansions.hpp>
#include <graft/lower/detail/lowering_rules.hpp>
#include <graft/lower/detail/quantized_expansions.hpp>
#include <graft/rules/control_flow.hpp>
#include <graft/rules/folding.hpp>
#include <graft/rules/redundancy.hpp>

namespace graft::lower {

template <class>
pattern::rule_table inlining_rules() {
  using namespace catalogue::detail;
  // Unlike the catalogue's rule it opens regions too: a program has no calls.
  return rules(rule<"inline_functions">(n, apply<function_body>(n)));
}

template <class>
pattern::rule_table expansion_rules() {
  return pattern::rules(expansions::all, expansions::quantized::qlinear_rules,
                        expansions::quantized::block_rules);
}

template <class>
pattern::rule_table clean_up_rules() {
  return pattern::rules(catalogue::redundancy_rules, catalogue::folding_rules);
}

template <class>
pattern::rule_table legalizing_rules() {
  return pattern::rules(catalogue::detail::remove_dead_code, catalogue::folding_rules,
                        catalogue::detail::inline_functions);
}

}  // namespace graft::lower
