#include <graft/lower/detail/compiler.hpp>
#include <graft/lower/detail/summarize.hpp>

namespace graft {
template program compile<>(model, const compile_options&);
template model extract_function<>(model, std::string_view);
template model export_model<>(const program&, const export_options&);
template plan_summary summarize<>(const code::listing&);
}  // namespace graft
