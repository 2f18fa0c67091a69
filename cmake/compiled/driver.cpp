#include <graft/pattern/detail/driver.hpp>

namespace graft::pattern::detail {
template rewrite_report drive<void>(model&, std::span<const rule_table>, const rewrite_options&);
}  // namespace graft::pattern::detail
