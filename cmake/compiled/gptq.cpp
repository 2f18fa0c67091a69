#include <graft/weights/detail/blocks.hpp>
#include <graft/weights/detail/gptq.hpp>

namespace graft::weights::detail {

template hessian damped_hessian<>(const weight_matrix&, const input_moments&, thread_pool&);
template double round_with_feedback<>(simd::float_view, const hessian&, rounder, thread_pool&);
template encoded_weight encode_blocks<>(const tensor&, blocking, int, const hessian&, thread_pool&);

}  // namespace graft::weights::detail
