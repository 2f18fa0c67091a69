#include <graft/data/detail/decoders/dispatch.hpp>

namespace graft::data::detail {
template stored_image decode_stored<>(std::string_view, image_format);
}  // namespace graft::data::detail
