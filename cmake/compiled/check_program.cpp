#include <graft/detail/program_checker.hpp>

namespace graft {
template program_check check_program<>(const model&, const program&, const compare_options&);
}  // namespace graft
