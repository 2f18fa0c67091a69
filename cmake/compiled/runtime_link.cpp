#include <graft/runtime/detail/link.hpp>

namespace graft::detail {
template program_state link_program<>(code::listing, const program_options&);
}  // namespace graft::detail
