#include <graft/data/detail/images/folder.hpp>
#include <graft/data/detail/images/samples.hpp>

namespace graft::data {
template image_folder find_images<>(const std::filesystem::path&);
template sample_source detail::open_image_files<>(const image_folder&, const model_interface&,
                                                  const image_options&, const sample_options&,
                                                  detail::image_decoder);
}  // namespace graft::data
