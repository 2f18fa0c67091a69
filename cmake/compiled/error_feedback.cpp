#include <graft/weights/blocked.hpp>
#include <graft/weights/error_feedback.hpp>

namespace graft::weights {

template input_model model_inputs<>(const weight_matrix&, const input_moments&, thread_pool&);
template double round_with_feedback<>(simd::float_view, const input_model&, rounder, thread_pool&);
template encoded_weight encode_blocks<>(const tensor&, blocking, int, const input_model&, thread_pool&);

}  // namespace graft::weights
