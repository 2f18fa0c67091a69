#include <graft/measure/compare.hpp>

namespace graft::detail {
template std::shared_ptr<reference_runs> make_reference_runs<>(const runnable&, model_interface,
                                                               compare_options);
template comparison compare_with<>(reference_runs&, const runnable&);
}  // namespace graft::detail
