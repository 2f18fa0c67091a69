#include <graft/measure/detail/comparer.hpp>
#include <graft/measure/detail/comparison_builder.hpp>
#include <graft/measure/detail/judging.hpp>
#include <graft/measure/detail/made_up_values.hpp>

namespace graft::detail {
template std::shared_ptr<comparer> make_comparer<>(const runnable&, model_interface, compare_options);
template comparison compare_with<>(comparer&, const runnable&);
}  // namespace graft::detail

namespace graft {
template std::string to_string<>(const output_error&);
template std::string to_string<>(const comparison&);
template comparison compare<>(const runner&, const runner&, const sample_source&, const carried_state&);
template verdict judge_lossless<>(const comparison&);
template verdict judge_measurement<>(const comparison&, std::optional<double>);
template verdict judge_lossy<>(const comparison&, std::optional<double>);
template model_interface common_interface<>(const model&, const model&);
template tensor made_up_tensor<>(element_type, extents, std::uint64_t);
}  // namespace graft
namespace graft::detail {
template ints values_to_cycle<>(const ir::value&);
}  // namespace graft::detail

namespace graft {
template std::vector<made_up_inputs::shapes> made_up_inputs::candidate_shapes<>() const;
template std::vector<made_up_inputs::shapes> made_up_inputs::variations<>(const shapes&, std::size_t) const;
}  // namespace graft
