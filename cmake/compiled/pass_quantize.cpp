#include <graft/passes/detail/selected_weights.hpp>

template int graft::passes::detail::quantize_selected<>(ir::graph&, const pass_context&);
