#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/limits.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/name_table.hpp>
#include <graft/onnx/detail/wire_reader.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace graft::onnx::detail {

using name_visitor = function_ref<void(std::string_view)>;

inline std::string_view sparse_name(std::string_view proto) {
  return bytes_field(bytes_field(proto, sparse_proto::values), tensor_proto::name);
}

inline void for_each_output(std::string_view node, name_visitor visit) {
  for (const field& f : fields{node}) {
    if (f.number == node_proto::output && !f.bytes().empty()) visit(f.bytes());
  }
}

inline void for_each_capture(std::string_view graph, std::size_t depth, name_visitor visit);

/// Visits the names that a NodeProto reads: its inputs, and what its subgraphs capture.
inline void for_each_read(std::string_view node, std::size_t depth, name_visitor visit) {
  for (const field& f : fields{node}) {
    if (f.number == node_proto::input && !f.bytes().empty()) visit(f.bytes());
    if (f.number != node_proto::attribute) continue;
    for (const field& part : fields{f.bytes()}) {
      if (part.number == attribute_proto::graph || part.number == attribute_proto::graphs)
        for_each_capture(part.bytes(), depth + 1, visit);
    }
  }
}

inline void for_each_capture(std::string_view graph, std::size_t depth, name_visitor visit) {
  limits::check_nesting(depth);
  name_table own;
  const auto define = [&](std::string_view name) { own.add(name); };
  for (const field& f : fields{graph}) {
    if (f.number == graph_proto::node) for_each_output(f.bytes(), define);
    if (f.number == graph_proto::input) define(bytes_field(f.bytes(), value_info_proto::name));
    if (f.number == graph_proto::initializer) define(bytes_field(f.bytes(), tensor_proto::name));
    if (f.number == graph_proto::sparse_initializer) define(sparse_name(f.bytes()));
  }
  const auto read = [&](std::string_view name) {
    if (!own.contains(name)) visit(name);
  };
  for (const field& f : fields{graph}) {
    if (f.number == graph_proto::node) for_each_read(f.bytes(), depth, read);
    if (f.number == graph_proto::output) read(bytes_field(f.bytes(), value_info_proto::name));
  }
}

/// The indices of `nodes` in an order in which they can run, which is the file's own if that will do.
/// `producer_of` gives the index of the node that defines a name, if one of them does.
inline std::vector<std::size_t> running_order(
    std::span<const std::string_view> nodes,
    function_ref<std::optional<std::size_t>(std::string_view)> producer_of) {
  enum class progress : std::uint8_t { untouched, waiting, placed };
  std::vector<progress> state(nodes.size(), progress::untouched);
  std::vector<std::size_t> order;
  std::vector<std::size_t> stack;  // Not recursion: a reversed chain may have a million nodes.
  const auto wait_for = [&](std::string_view name) {
    const std::optional<std::size_t> producer = producer_of(name);
    if (!producer || state[*producer] == progress::placed) return;
    require(state[*producer] != progress::waiting, "the graph has a cycle through '", name, '\'');
    stack.push_back(*producer);
  };
  for (std::size_t first = 0; first < nodes.size(); ++first) {
    for (stack.push_back(first); !stack.empty();) {
      const std::size_t top = stack.back();
      if (state[top] == progress::untouched) {
        state[top] = progress::waiting;
        for_each_read(nodes[top], 0, wait_for);
        continue;
      }
      if (state[top] == progress::waiting) order.push_back(top);
      state[top] = progress::placed;
      stack.pop_back();
    }
  }
  return order;
}

}  // namespace graft::onnx::detail
