#include <graft/lower/detail/timed_inputs.hpp>

namespace graft {
template named_tensors inputs_to_time<>(const program&, session&, const compare_options&);
}  // namespace graft
