#pragma once

#include <graft/core/os/output_file.hpp>
#include <graft/onnx/detail/expansion.hpp>
#include <graft/onnx/detail/graph_writer.hpp>
#include <graft/onnx/save.hpp>

#include <filesystem>
#include <string_view>

namespace graft::onnx::detail {

/// Protobuf's readers stop at 2 GiB.
inline constexpr std::size_t largest_message = (std::size_t{1} << 31U) - 1024;

inline message write_import(std::string_view domain, int version) {
  return message{}.add_bytes(opset_proto::domain, domain).add_integer(opset_proto::version, version);
}

/// A ModelProto, for a model that needs no expansion.
inline message write_expanded(const model& m, external_data* external) {
  requirements needs{m};
  const message graph = graph_writer{m, needs, external}.write_graph(m.graph());
  message proto;
  proto.add_integer(model_proto::ir_version, needs.ir_version());
  proto.append(m.annex);
  proto.add_message(model_proto::graph, graph);
  for (std::size_t i = 0; i < m.functions.size(); ++i) {
    if (needs.is_called(i)) proto.add_shared(model_proto::functions, m.functions[i].proto);
  }
  // The standard import comes last, so that no part of the file is a whole model.
  for (const opset_import& import : needs.imports())
    proto.add_message(model_proto::opset_import, write_import(import.domain, import.version));
  proto.add_message(model_proto::opset_import, write_import({}, m.opset));
  return proto;
}

inline message write_model(const model& m, external_data* external) {
  if (!needs_expansion(m)) return write_expanded(m, external);
  model copy = m;
  ir::infer_shapes(copy.graph());
  expand_for_opset(copy);
  return write_expanded(copy, external);
}

/// Writes both files completely before it replaces either. Returns their size.
inline std::size_t write_files(const message& proto, const std::filesystem::path& path,
                               const external_data* external = nullptr) {
  os::output_file file{path};
  file.expect(proto.size());
  proto.write_to([&](std::string_view piece) { file.write(piece); });
  file.finish();
  std::size_t size = file.size();
  if (external != nullptr && !external->empty()) {
    os::output_file data{path.parent_path() / external->file_name()};
    external->write_to(data);
    data.commit();
    size += data.size();
  }
  file.commit();
  return size;
}

template <class>
std::size_t save_model(const model& m, const std::filesystem::path& path, const save_options& options) {
  external_data external{path.filename().string() + ".data"};
  message proto;
  try {
    if (!options.external_data) proto = write_model(m, nullptr);
    if (options.external_data || proto.size() > largest_message) proto = write_model(m, &external);
    require(proto.size() <= largest_message, "the model is over 2 GB even without its weights");
  } catch (const error& e) {
    throw e.in_stage(text("writing ", path.string()));
  }
  return write_files(proto, path, &external);
}

template <class>
shared_bytes serialize_model(const model& m) {
  try {
    const message proto = write_model(m, nullptr);
    require(proto.size() <= largest_message, "a model over 2 GB needs external data, so save it to a file");
    return proto.serialized();
  } catch (const error& e) {
    throw e.in_stage("writing ONNX");
  }
}

template <class>
std::size_t save_tensor(const named_tensor& t, const std::filesystem::path& path) {
  const message proto = write_tensor_proto(t.value, t.name, nullptr);
  require(proto.size() <= largest_message, "cannot write '", path.string(), "': the tensor is over 2 GB");
  return write_files(proto, path);
}

}  // namespace graft::onnx::detail
