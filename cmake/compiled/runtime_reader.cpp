#include <graft/runtime/detail/file_reader.hpp>

namespace graft::detail {
template program_state read_program<>(shared_bytes, const program_options&);
template program_state open_program<>(const std::filesystem::path&, const program_options&);
}  // namespace graft::detail
