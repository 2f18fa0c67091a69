#include <graft/passes/detail/narrowing.hpp>
#include <graft/passes/detail/widening.hpp>

namespace graft {
template precision_report narrow_floats<>(ir::graph&, element_type, const std::vector<std::string>&);
template std::size_t widen_floats<>(ir::graph&);
}  // namespace graft
