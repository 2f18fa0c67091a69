#include <graft/data/samples.hpp>

namespace graft::data::detail {
template sample_source open_sample_files<>(const std::filesystem::path&, const model_interface&,
                                           const sample_options&, inflater);
}  // namespace graft::data::detail
