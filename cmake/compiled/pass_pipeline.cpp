#include <graft/lower/detail/pass_runner.hpp>
#include <graft/passes/detail/fuse.hpp>
#include <graft/passes/detail/resolve_variants.hpp>

namespace graft {
template void passes::resolve_variants::operator()<>(model&, pass_context&) const;
template void passes::fuse::operator()<>(model&, pass_context&) const;
template std::optional<model> lower::run_passes<>(model&, pass_context&, bool);
}  // namespace graft
