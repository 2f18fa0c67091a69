#include <graft/onnx/detail/model_reader.hpp>

namespace graft::onnx::detail {
template model load_model<>(const std::filesystem::path*, shared_bytes, const load_options&);
template named_tensor load_tensor<>(const std::filesystem::path*, shared_bytes);
}  // namespace graft::onnx::detail
