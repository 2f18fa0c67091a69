#include <graft/ir/detail/model_copy.hpp>
#include <graft/ir/detail/shape_inference.hpp>

namespace graft::ir {
template void infer_shapes<>(graph&);
template std::optional<error> infer_shapes<>(node&);
}  // namespace graft::ir

namespace graft::detail {
template std::unique_ptr<ir::graph> copy_of<>(const ir::graph&);
}  // namespace graft::detail
