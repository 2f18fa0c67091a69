#include <graft/runtime/detail/link.hpp>

namespace graft::detail {
template program_state link_program<>(code::listing, const program_options&, shared_bytes);
}  // namespace graft::detail
