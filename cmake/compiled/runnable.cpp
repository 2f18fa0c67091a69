#include <graft/lower/detail/acceptance.hpp>
#include <graft/lower/detail/launchers.hpp>
#include <graft/lower/detail/listing_printer.hpp>

namespace graft {
template node_filter accepted_by<>(std::vector<device>);
template run_function as_function<>(program, session_options);
template runnable compiled<>(model, compile_options);
template runnable as_runnable<>(program, std::function<void(const step_report&)>);
}  // namespace graft

namespace graft::lower {
template std::string to_string<>(const code::listing&);
}  // namespace graft::lower
