#pragma once

#include <graft/passes/detail/rule_sets.hpp>

namespace graft::passes::detail {

/// The sets with their types erased. graft::compiled builds each in a unit of its own, which alone defines
/// GRAFT_RULE_SET_UNIT, so naming a set takes none of its headers.
template <fixed_string Name>
pattern::rule_table variant_table();

template <fixed_string Name>
pattern::rule_table fusion_table();

#if !defined(GRAFT_COMPILED) || defined(GRAFT_RULE_SET_UNIT)
template <fixed_string Name>
pattern::rule_table variant_table() {
  return variant_set<Name>;
}

template <fixed_string Name>
pattern::rule_table fusion_table() {
  return fusion_set<Name>;
}
#endif

}  // namespace graft::passes::detail
