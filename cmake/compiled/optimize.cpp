#include <graft/detail/optimizer.hpp>

namespace graft {
template optimize_report optimize<>(model&, const optimize_options&, const pattern::rule_table&);
template std::string to_string<>(const optimize_report&);
}  // namespace graft
