#include <graft/onnx/detail/contrib/inlining.hpp>
#include <graft/onnx/detail/model_writer.hpp>

namespace graft::onnx::detail {
template std::size_t save_model<>(const model&, const std::filesystem::path&, const save_options&);
template shared_bytes serialize_model<>(const model&);
template std::size_t save_tensor<>(const named_tensor&, const std::filesystem::path&);
template void raise_model_opset<>(model&, int);
}  // namespace graft::onnx::detail

template void graft::inline_contrib<>(model&, const node_filter&);
