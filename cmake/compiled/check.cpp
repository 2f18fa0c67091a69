#include <graft/pattern/detail/testing/examiner.hpp>

namespace graft::pattern::detail::testing {
template check_report examine<void>(const rule_table&, const check_options&);
}  // namespace graft::pattern::detail::testing
