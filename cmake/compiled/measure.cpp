#include <graft/measure/detail/comparer.hpp>

namespace graft::detail {
template std::shared_ptr<comparer> make_comparer<>(const runnable&, model_interface, compare_options);
template comparison compare_with<>(comparer&, const runnable&);
}  // namespace graft::detail
