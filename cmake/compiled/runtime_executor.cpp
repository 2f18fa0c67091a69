#include <graft/runtime/detail/runner.hpp>

namespace graft::detail {
template std::unique_ptr<runner> make_runner<>(std::shared_ptr<linked_program>, session_options);
}  // namespace graft::detail
