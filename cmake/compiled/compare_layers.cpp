#include <graft/measure/detail/layer_comparer.hpp>

namespace graft {
template layer_comparison compare_layers<>(const model&, const model&, const compare_options&,
                                           const layer_options&);
}  // namespace graft
