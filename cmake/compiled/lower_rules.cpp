#include <graft/lower/detail/stage_rules.hpp>

namespace graft::lower {
template pattern::rule_table inlining_rules<>();
template pattern::rule_table expansion_rules<>();
template pattern::rule_table clean_up_rules<>();
template pattern::rule_table legalizing_rules<>();
}  // namespace graft::lower
