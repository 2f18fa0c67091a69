#pragma once

#include <graft/core/diagnostics.hpp>
#include <graft/ir/model.hpp>

#include <cstddef>
#include <filesystem>

namespace graft {

/// For `save`.
struct save_options {
  /// Puts the weights in a file of their own, with ".data" added to the model's name, or ".1.data" and so on
  /// if something else has that name. A model over 2 GB always gets one.
  bool external_data = false;
  diagnostic_sink diagnostics = {};  ///< Is warned if the weights do not get the usual name.
};

namespace onnx::detail {

template <class = void>
std::size_t save_model(const model& m, const std::filesystem::path& path, const save_options& options);
template <class = void>
shared_bytes serialize_model(const model& m);
template <class = void>
std::size_t save_tensor(const named_tensor& t, const std::filesystem::path& path);

}  // namespace onnx::detail

/// Writes a model as ONNX at `m.opset`, or names the node that cannot exist there. Of the files in use as
/// inputs, it may replace only a model, such as the one that `m` came from. At every moment `path` is a whole
/// model with its data, the earlier or the new. Returns the number of bytes written, external data included.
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
