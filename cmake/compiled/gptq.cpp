#include <graft/weights/detail/blocks.hpp>
#include <graft/weights/detail/channel_feedback.hpp>
#include <graft/weights/detail/gptq.hpp>

namespace graft::weights::detail {

template hessian damped_hessian<>(const weight_matrix&, const input_moments&, damping, thread_pool&);
template double round_with_feedback<>(simd::float_view, const hessian&, rounder, thread_pool&);
template encoded_weight with_feedback<>(encoded_weight, const tensor&, const hessian&, bool, thread_pool&);
template encoded_weight encode_blocks<>(const tensor&, blocking, int, const hessian&, thread_pool&);

}  // namespace graft::weights::detail
