#include <graft/optimize.hpp>

namespace graft {
template optimize_report optimize<>(model&, const optimize_options&, const pattern::rule_table&);
}  // namespace graft
