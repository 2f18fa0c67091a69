#include <graft/runtime/detail/file_writer.hpp>

namespace graft::detail {
template void write_program<>(const code::listing&, function_ref<void(std::span<const std::byte>)>);
template void save_program<>(const code::listing&, const std::filesystem::path&);
}  // namespace graft::detail
