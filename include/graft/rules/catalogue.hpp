#pragma once

#include <graft/pattern/rule_set.hpp>

namespace graft::catalogue {

/// The rules that `optimize` applies. With graft::compiled, this takes none of their headers.
template <class = void>
pattern::rule_table table();

}  // namespace graft::catalogue

#ifndef GRAFT_COMPILED
#include <graft/rules/all.hpp>
#endif
