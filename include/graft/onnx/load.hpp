#pragma once

#include <graft/ir/model.hpp>
#include <graft/onnx/load_options.hpp>

#include <filesystem>
#include <utility>

namespace graft {
namespace onnx::detail {

// These read the file at `path`, or `bytes` if that is null.
template <class = void>
model load_model(const std::filesystem::path* path, shared_bytes bytes, const load_options& options);
template <class = void>
named_tensor load_tensor(const std::filesystem::path* path, shared_bytes bytes);

}  // namespace onnx::detail

/// Reads an ONNX model. Its weights stay in the mapped file, and each node that Graft knows takes its
/// operator's canonical form. Shapes are not inferred yet. While it or anything made from it lives, no output
/// may replace its files, except a model that is saved in its place.
[[nodiscard]] inline model load(const std::filesystem::path& path, const load_options& options = {}) {
  return onnx::detail::load_model(&path, {}, options);
}

/// Reads a serialized model, which cannot have external data. The weights share `bytes`.
[[nodiscard]] inline model load(shared_bytes bytes, const load_options& options = {}) {
  return onnx::detail::load_model(nullptr, std::move(bytes), options);
}

namespace onnx {

/// Reads a serialized TensorProto, such as `input_0.pb`.
[[nodiscard]] inline named_tensor read_tensor(const std::filesystem::path& path) {
  return detail::load_tensor(&path, {});
}

/// The same from bytes, which the tensor shares.
[[nodiscard]] inline named_tensor read_tensor(shared_bytes bytes) {
  return detail::load_tensor(nullptr, std::move(bytes));
}

}  // namespace onnx
}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/onnx/detail/model_reader.hpp>
#endif
