#pragma once

#include <graft/core/os/output_file.hpp>
#include <graft/ir/detail/verify_types.hpp>
#include <graft/onnx/detail/expansion.hpp>
#include <graft/onnx/detail/graph_writer.hpp>
#include <graft/onnx/detail/model_site.hpp>
#include <graft/onnx/save.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace graft::onnx::detail {

/// Protobuf's readers stop at 2 GiB.
inline constexpr std::size_t largest_message = (std::size_t{1} << 31U) - 1024;

inline message write_import(std::string_view domain, int version) {
  return message{}.add_bytes(opset_proto::domain, domain).add_integer(opset_proto::version, version);
}

/// A ModelProto, for a model that needs no expansion.
inline message write_expanded(const model& m, external_data* external) {
  requirements needs{m};
  graph_writer writer{m, needs, external};
  const message graph = writer.write_graph(m.graph());
  message proto;
  proto.add_integer(model_proto::ir_version, needs.ir_version());
  proto.append(m.annex);
  proto.add_message(model_proto::graph, graph);
  for (std::size_t i = 0; i < m.functions.size(); ++i) {
    const local_function& function = m.functions[i];
    const bool is_rewritten = function.domain == region_domain && writer.regions().contains(function.name);
    if (needs.is_called(i) && !is_rewritten) proto.add_shared(model_proto::functions, function.proto);
  }
  for (const auto& region : writer.regions()) {
    message function = region.second;
    for (const opset_import& import : needs.imports())
      function.add_message(function_proto::opset_import, write_import(import.domain, import.version));
    function.add_message(function_proto::opset_import, write_import({}, m.opset));
    proto.add_message(model_proto::functions, function);
  }
  // The standard import comes last, so that no part of the file is a whole model.
  for (const opset_import& import : needs.imports())
    proto.add_message(model_proto::opset_import, write_import(import.domain, import.version));
  proto.add_message(model_proto::opset_import, write_import({}, m.opset));
  return proto;
}

inline message write_model(const model& m, external_data* external) {
  const bool expands = needs_expansion(m);
  model copy = m;
  ir::infer_shapes(copy.graph());
  if (expands) {
    expand_for_opset(copy);
    ir::infer_shapes(copy.graph());
  }
  ir::verify_types(copy.graph(), m.opset);
  require_same_reading(copy);
  return write_expanded(expands ? copy : m, external);
}

inline void write_whole(const message& proto, os::output_file& file) {
  file.expect(proto.size());
  proto.write_to([&](std::string_view piece) { file.write(piece); });
  file.finish();
}

/// Saves a model so that, whenever the process dies, its path holds a whole model whose data is there.
///
/// New data never replaces a file: it takes a free name, and renaming the model switches from the old pair to
/// the new. If that frees the usual name, a second switch of the same kind moves the data there.
class model_saver {
 public:
  model_saver(const model& m, const std::filesystem::path& path)
      : model_{&m},
        path_{path},
        file_{path, os::file_kind::model},
        site_{path},
        data_name_{site_.free_name()} {}

  /// Returns the size of both files.
  std::size_t save(const save_options& options) {
    external_data external{data_name_};
    write_whole(proto_for(external, options.external_data), file_);
    if (external.empty()) {
      file_.commit();
      site_.remove_earlier_data();
      return file_.size();
    }
    const std::size_t size = save_pair(external);
    if (data_name_ != site_.usual_name()) {
      emit(options.diagnostics,
           {severity::warning, stage(),
            text("the weights are in ", data_name_, ", since the name ", site_.usual_name(), " is in use")});
    }
    return size;
  }

 private:
  [[nodiscard]] std::string stage() const { return text("writing ", path_.string()); }

  [[nodiscard]] message proto_for(external_data& external, bool wants_external) const {
    try {
      message proto;
      if (!wants_external) proto = write_model(*model_, nullptr);
      if (wants_external || proto.size() > largest_message) proto = write_model(*model_, &external);
      require(proto.size() <= largest_message, "the model is over 2 GB even without its weights");
      require(external.empty() || !file_.is_stream(), "a device or a pipe cannot have external data");
      return proto;
    } catch (const error& e) {
      throw e.in_stage(stage());
    }
  }

  /// Writes everything before it names anything, so that a full disk or cancelling changes nothing.
  std::size_t save_pair(const external_data& external) {
    os::output_file data{site_.path_of(data_name_)};
    if (const std::optional<std::filesystem::perms> permissions = site_.data_permissions())
      data.succeed(*permissions);
    external.write_to(data);
    data.finish();
    std::optional<os::output_file> second;
    if (site_.frees_usual_name()) {
      external_data renamed{site_.usual_name()};
      write_whole(proto_for(renamed, true), second.emplace(path_, os::file_kind::model));
    }

    data.commit();
    switch_to(file_, data_name_);
    site_.remove_earlier_data();
    return data.size() + (second && take_usual_name(*second) ? second->size() : file_.size());
  }

  void switch_to(os::output_file& file, const std::string& data_name) const {
    try {
      site_.publish(data_name);
      file.commit();
    } catch (const error&) {
      site_.remove(data_name);
      throw;
    }
  }

  /// The model is saved by now. Where this cannot be done, as without hard links, the data keeps its name.
  bool take_usual_name(os::output_file& file) {
    std::error_code failure;
    std::filesystem::create_hard_link(site_.path_of(data_name_), site_.path_of(site_.usual_name()), failure);
    if (failure) return false;
    try {
      switch_to(file, site_.usual_name());
    } catch (const error&) {
      return false;
    }
    site_.remove(std::exchange(data_name_, site_.usual_name()));
    return true;
  }

  const model* model_;
  std::filesystem::path path_;
  os::output_file file_;
  model_site site_;
  std::string data_name_;
};

template <class>
std::size_t save_model(const model& m, const std::filesystem::path& path, const save_options& options) {
  return model_saver{m, path}.save(options);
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
  os::output_file file{path};
  write_whole(proto, file);
  file.commit();
  return file.size();
}

}  // namespace graft::onnx::detail
