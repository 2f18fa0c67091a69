#include <graft/detail/legalizer.hpp>

namespace graft {
template rewrite_report legalize<>(model&, const node_filter&, const pattern::rule_table&,
                                   const rewrite_options&);
}  // namespace graft
