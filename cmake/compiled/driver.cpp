#include <graft/pattern/detail/driver.hpp>
#include <graft/pattern/detail/search_steps.hpp>

namespace graft::pattern::detail {
template class basic_search<void>;
template rewrite_report drive<>(model&, const rule_plan&, const rewrite_options&);
template node_filter claimed_by<>(const rule_plan&, const rewrite_options&);
}  // namespace graft::pattern::detail
