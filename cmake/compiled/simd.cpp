#include <graft/simd/detail/channel_rounding.hpp>
#include <graft/simd/detail/extremes.hpp>
#include <graft/simd/detail/gemm_blocks.hpp>
#include <graft/simd/detail/peak_trials.hpp>
#include <graft/simd/detail/scale_scan.hpp>
#include <graft/simd/detail/secant_search.hpp>
#include <graft/simd/detail/step_judge.hpp>

namespace graft::simd {
template void gemm<>(std::size_t, std::size_t, std::size_t, matrix_view, matrix_view, float*, std::size_t,
                     thread_pool&);
template channel_ranges min_max<>(float_view, axis_split, thread_pool&);
}  // namespace graft::simd

namespace graft::simd::detail {
template std::vector<channel_error> round_channels<>(float_view, axis_split, const code_grid&, std::byte*,
                                                     std::size_t, thread_pool&);
}  // namespace graft::simd::detail
namespace graft::simd {
template std::vector<float> covering_scales<>(const channel_ranges&, code_range);
template std::vector<float> least_error_scales<>(float_view, axis_split, const code_grid&, thread_pool&);
template corrected_step correct_bias<>(float_view, axis_split, float, zero_code, thread_pool&);
template found_step find_step<>(float_view, axis_split, const step_goal&, thread_pool&);
template peak_rates measure_peaks<>(thread_pool&);
}  // namespace graft::simd

namespace graft::simd::detail {
template channel_totals fold_channels<>(const channel_pass&, const pass_input&, thread_pool&);
}  // namespace graft::simd::detail
