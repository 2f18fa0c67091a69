#pragma once

#include <graft/core/os/mapped_file.hpp>
#include <graft/onnx/detail/embedding.hpp>
#include <graft/onnx/detail/graph_reader.hpp>
#include <graft/onnx/load.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::onnx::detail {

/// A ModelProto, with what is not interpreted already in `header`.
struct model_parts {
  std::optional<std::string_view> graph;
  std::vector<std::string_view> functions;
  environment env;
};

inline model_parts scan_model(source_files& files, model_header& header) {
  model_parts parts;
  for (const field& f : fields{files.contents()}) {
    switch (f.number) {
      case model_proto::ir_version: header.ir_version = f.integer(); break;
      case model_proto::opset_import: parts.env.add_opset(read_opset_import(f.bytes())); break;
      case model_proto::functions: parts.functions.push_back(f.bytes()); break;
      case model_proto::graph:
        require(!parts.graph, "the file has two graphs");
        parts.graph = f.bytes();
        break;
      case model_proto::training_info:
        message{}
            .add_shared(f.number, self_contained(message_kind::training, f.bytes(), files))
            .write_to([&](std::string_view piece) { header.annex += piece; });
        break;
      default: header.annex += f.whole;
    }
  }
  require(parts.graph.has_value(), "the file has no graph: it is truncated, or not an ONNX model");
  if (header.ir_version < 3 && parts.env.opsets.empty()) parts.env.opsets.push_back({{}, 1});
  require(!parts.env.opsets.empty(), "the file imports no opset: it is truncated, or not an ONNX model");
  return parts;
}

/// Whether a file starts like a ModelProto, whose first field every writer makes the IR version.
inline bool starts_like_model(std::string_view contents) {
  return contents.starts_with(static_cast<char>(model_proto::ir_version << 3U));
}

/// Functions bring their imports along, so that their nodes keep their meaning when they are inlined.
inline void gather_opsets(const model_parts& parts, model_header& header) {
  environment all;
  const auto add = [&](const opset_import& import) {
    if (!all.opset_of(import.domain)) all.add_opset(import);
  };
  for (const opset_import& import : parts.env.opsets) add(import);
  for (const std::string_view function : parts.functions) {
    for (const field& f : fields{function}) {
      if (f.number == function_proto::opset_import) add(read_opset_import(f.bytes()));
    }
  }
  for (opset_import& import : all.opsets) {
    if (import.domain.empty()) {
      header.opset = import.version;
    } else {
      header.other_opsets.push_back(std::move(import));
    }
  }
}

inline model read_model(source_files& files, const load_options& options, const std::string& stage) {
  model result;
  model_parts parts;
  try {
    parts = scan_model(files, result);
  } catch (const error&) {
    require(starts_like_model(files.contents()), "the file is not an ONNX model");
    throw;
  }
  gather_opsets(parts, result);
  result.settled_opset = result.opset;
  if (const std::optional<opset_import>& higher = parts.env.passed_over) {
    emit(options.diagnostics, {severity::warning, stage,
                               text("the model imports opset ", higher->version, " of ",
                                    higher->domain.empty() ? "ai.onnx" : higher->domain,
                                    " and then a lower one; like ONNX Runtime, Graft takes the last")});
  }
  if (result.opset < oldest_opset || result.opset > newest_opset) {
    emit(options.diagnostics,
         {severity::warning, stage,
          text("Graft knows opsets ", oldest_opset, " to ", newest_opset,
               ", so it leaves the nodes of this model of opset ", result.opset, " alone")});
  }

  function_table functions;
  for (const std::string_view proto : parts.functions) {
    const local_function& function = result.functions.emplace_back(
        local_function{std::string{normalize_domain(bytes_field(proto, function_proto::domain))},
                       std::string{bytes_field(proto, function_proto::name)},
                       std::string{bytes_field(proto, function_proto::overload)},
                       self_contained(message_kind::function, proto, files)});
    functions.add(function_key(function.domain, function.name, function.overload), proto);
  }
  graph_reader reader{result, files, functions, options};
  if (const std::size_t frozen = reader.read_main_graph(parts.graph.value_or(""), parts.env); frozen != 0) {
    emit(options.diagnostics,
         {severity::note, stage,
          text("froze ", frozen,
               frozen == 1 ? " initializer that was also an input" : " initializers that were also inputs")});
  }
  sequences::lower(result);
  result.source_bytes = files.total_size();
  result.source_claim = files.claim();
  return result;
}

/// Runs `read` on the file at `path`, or on `bytes` if that is null, and names the file in any error.
template <class Read>
auto read_source(const std::filesystem::path* path, shared_bytes bytes, bool copy, const Read& read) {
  std::string stage;  // An error in opening the file names it already.
  try {
    if (path != nullptr) bytes = os::map_releasable_file(*path);
    stage = path != nullptr ? text("reading ", path->string()) : "reading ONNX";
    source_files files{std::move(bytes), path != nullptr ? *path : std::filesystem::path{}, copy};
    return read(files, stage);
  } catch (const error& e) {
    throw e.in_stage(stage).of_kind(fault::file);
  }
}

template <class>
model load_model(const std::filesystem::path* path, shared_bytes bytes, const load_options& options) {
  return read_source(
      path, std::move(bytes), options.copy,
      [&](source_files& files, const std::string& stage) { return read_model(files, options, stage); });
}

template <class>
named_tensor load_tensor(const std::filesystem::path* path, shared_bytes bytes) {
  return read_source(path, std::move(bytes), false, [](source_files& files, const std::string& /*stage*/) {
    return named_tensor{std::string{bytes_field(files.contents(), tensor_proto::name)},
                        read_tensor_proto(files.contents(), files)};
  });
}

}  // namespace graft::onnx::detail
