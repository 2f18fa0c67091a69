#include <graft/simd/bias_correction.hpp>
#include <graft/simd/channel_fold.hpp>
#include <graft/simd/gemm.hpp>
#include <graft/simd/min_max.hpp>
#include <graft/simd/rounding.hpp>
#include <graft/simd/scale_search.hpp>
#include <graft/simd/step_search.hpp>

namespace graft::simd {
namespace detail {

template void multiply<>(const product&, thread_pool&);
template channel_totals fold_channels<>(const channel_pass&, const pass_input&, thread_pool&);
template std::vector<channel_error> round_channels<>(const channel_pass&, float_view, axis_split,
                                                     const code_grid&, std::byte*, thread_pool&);

}  // namespace detail

template channel_ranges min_max<>(float_view, axis_split, thread_pool&);
template std::vector<float> least_error_scales<>(float_view, axis_split, const code_grid&, thread_pool&);
template corrected_step correct_bias<>(float_view, axis_split, float, zero_code, thread_pool&);
template found_step find_step<>(float_view, axis_split, const step_goal&, thread_pool&);

}  // namespace graft::simd
