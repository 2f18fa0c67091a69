#include <graft/passes/detail/layout_mover.hpp>
#include <graft/passes/detail/layout_rules.hpp>

namespace graft::passes {
template void detail::move_channels_last<>(ir::graph&, const graft::node_filter&);
template pattern::rule_table channels_first_rules<>();
template pattern::rule_table layout_rules<>();
}  // namespace graft::passes
