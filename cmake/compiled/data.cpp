#include <graft/data/detail/npy_format.hpp>
#include <graft/data/detail/sample_opening.hpp>

namespace graft::data::detail {
template sample_source open_sample_files<>(const std::filesystem::path&, const model_interface&,
                                           const sample_options&, zip_codec);
template std::set<std::string> list_array_names<>(const std::filesystem::path&);
}  // namespace graft::data::detail

namespace graft::data {
template tensor read_npy<>(const shared_bytes&);
}  // namespace graft::data
