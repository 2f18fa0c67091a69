#include <graft/ir/infer.hpp>
#include <graft/ir/model.hpp>

namespace graft {
template std::unique_ptr<ir::graph> detail::copy_of<>(const ir::graph&);
template void ir::infer_shapes<>(graph&);
template std::optional<error> ir::infer_shapes<>(node&);
}  // namespace graft
