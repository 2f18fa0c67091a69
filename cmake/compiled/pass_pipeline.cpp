#include <graft/lower/pipeline.hpp>

namespace graft::lower {
template void detail::resolve_variants<>(model&, pass_context&);
template void detail::fuse<>(model&, pass_context&);
template std::optional<model> run_passes<>(model&, pass_context&, bool);
}  // namespace graft::lower
