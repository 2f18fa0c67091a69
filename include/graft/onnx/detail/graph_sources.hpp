#pragma once

#include <graft/ir/graph.hpp>
#include <graft/onnx/detail/declarations.hpp>
#include <graft/onnx/detail/node_order.hpp>
#include <graft/onnx/detail/scope.hpp>
#include <graft/onnx/detail/tensor_reader.hpp>

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::onnx::detail {

/// Reads the inputs and initializers of a GraphProto into `names`. A name that is both stays an input, with a
/// default, if `stays_input` says so. Returns how many of them became constants instead.
inline std::size_t read_sources(std::string_view proto, scope& names, source_files& files,
                                function_ref<bool(std::string_view)> stays_input) {
  struct initializer {
    std::string_view name;
    tensor contents;
    std::string notes = {};
  };
  std::vector<initializer> initializers;
  name_map<std::size_t> index_of;
  for (const field& f : fields{proto}) {
    if (f.number == graph_proto::initializer) {
      initializers.push_back({bytes_field(f.bytes(), tensor_proto::name), read_tensor_proto(f.bytes(), files),
                              tensor_notes(f.bytes())});
    } else if (f.number == graph_proto::sparse_initializer) {
      initializers.push_back({sparse_name(f.bytes()), read_sparse_proto(f.bytes(), files)});
    } else {
      continue;
    }
    index_of[initializers.back().name] = initializers.size() - 1;
  }

  std::size_t frozen = 0;
  for (const field& f : fields{proto}) {
    if (f.number != graph_proto::input) continue;
    const std::string_view name = bytes_field(f.bytes(), value_info_proto::name);
    const std::size_t* fallback = index_of.find(name);
    if (fallback != nullptr && !stays_input(name)) {
      ++frozen;
      continue;
    }
    ir::declaration declared = read_declaration(f.bytes());
    if (fallback != nullptr) {
      declared.default_value = std::exchange(initializers[*fallback].contents, {});
      declared.annex += initializers[*fallback].notes;
    }
    names.define(name, &names.graph->add_input(std::string{name}, std::move(declared)));
  }

  for (initializer& next : initializers) {
    if (!next.contents) continue;
    ir::value& constant = names.graph->add_constant(std::move(next.contents), std::string{next.name});
    if (const std::string_view* found = names.value_infos.find(next.name))
      next.notes.insert(0, read_declaration(*found).annex);
    if (!next.notes.empty())
      constant.declared =
          std::make_shared<const ir::declaration>(ir::declaration{.annex = std::move(next.notes)});
    names.define(next.name, &constant);
  }
  return frozen;
}

}  // namespace graft::onnx::detail
