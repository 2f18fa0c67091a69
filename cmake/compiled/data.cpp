#include <graft/data/detail/npy_format.hpp>
#include <graft/data/detail/sample_opening.hpp>

namespace graft::data::detail {
template sample_source open_sample_files<>(const std::filesystem::path&, const model_interface&,
                                           const sample_options&, zip_codec);
template std::set<std::string> list_array_names<>(const std::filesystem::path&);
}  // namespace graft::data::detail

namespace graft::data {
template sample_source samples_of<>(std::size_t, std::function<named_tensors(std::size_t)>,
                                    const model_interface&, const sample_options&);
template tensor converted_for<>(const interface_port&, const tensor&);
template tensor read_npy<>(const shared_bytes&);
}  // namespace graft::data
