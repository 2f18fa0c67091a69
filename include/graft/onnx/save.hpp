#pragma once

#include <graft/ir/model.hpp>

#include <cstddef>
#include <filesystem>

namespace graft {

struct save_options {
  /// Puts the weights in a file of their own, with ".data" added to the model's name. A model over 2 GB
  /// always gets one.
  bool external_data = false;
};

namespace onnx::detail {

template <class = void>
std::size_t save_model(const model& m, const std::filesystem::path& path, const save_options& options);
template <class = void>
shared_bytes serialize_model(const model& m);
template <class = void>
std::size_t save_tensor(const named_tensor& t, const std::filesystem::path& path);

#ifdef GRAFT_COMPILED
extern template std::size_t save_model<>(const model&, const std::filesystem::path&, const save_options&);
extern template shared_bytes serialize_model<>(const model&);
extern template std::size_t save_tensor<>(const named_tensor&, const std::filesystem::path&);
#endif

}  // namespace onnx::detail

/// Writes a model as ONNX at `m.opset`, or names the node that cannot exist there. A failure leaves earlier
/// files whole, and `path` may be the file that the model came from. Returns the number of bytes written,
/// external data included.
inline std::size_t save(const model& m, const std::filesystem::path& path, const save_options& options = {}) {
  return onnx::detail::save_model(m, path, options);
}

namespace onnx {

/// What `save` would write, in memory. `load` reads it back.
[[nodiscard]] inline shared_bytes serialize(const model& m) { return detail::serialize_model(m); }

/// Writes a serialized TensorProto, such as `output_0.pb`. Returns the number of bytes written.
inline std::size_t write_tensor(const named_tensor& t, const std::filesystem::path& path) {
  return detail::save_tensor(t, path);
}

}  // namespace onnx
}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/onnx/detail/model_writer.hpp>
#endif
