#include <graft/lower/detail/timed_inputs.hpp>

namespace graft {
template named_tensors inputs_to_time<>(const program&, session&, const compare_options&);
template named_tensors constant_inputs_to_time<>(const model_interface&, const compare_options&);
}  // namespace graft
