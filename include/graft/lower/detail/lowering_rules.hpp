#pragma once

#include <graft/pattern/rule_set.hpp>

/// The rules that lowering applies. With graft::compiled, naming them takes none of their headers.
namespace graft::lower {

template <class = void>
pattern::rule_table inlining_rules();
template <class = void>
pattern::rule_table expansion_rules();
template <class = void>
pattern::rule_table clean_up_rules();
template <class = void>
pattern::rule_table legalizing_rules();

}  // namespace graft::lower

#ifndef GRAFT_COMPILED
#include <graft/lower/detail/stage_rules.hpp>
#endif
