#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/text.hpp>
#include <graft/onnx/detail/embedding.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/wire_reader.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace graft::onnx::detail {

/// What identifies a local function.
inline std::string function_key(std::string_view domain, std::string_view name, std::string_view overload) {
  return text(domain, '\0', name, '\0', overload);
}

/// The key of the function that a NodeProto would call.
inline std::string callee_key(std::string_view node) {
  return function_key(normalize_domain(bytes_field(node, node_proto::domain)),
                      bytes_field(node, node_proto::op_type), bytes_field(node, node_proto::overload));
}

/// Visits the NodeProtos in a message whose nesting `self_contained` has checked.
inline void for_each_nested_node(message_kind kind, std::string_view proto,
                                 function_ref<void(std::string_view)> visit) {
  if (kind == message_kind::node) visit(proto);
  for (const field& f : fields{proto}) {
    if (const auto inner = nested_kind(kind, f.number)) for_each_nested_node(*inner, f.bytes(), visit);
  }
}

/// The local functions of a model that is being read.
class function_table {
 public:
  /// What a node in an instance counts against `source_files::largest_expansion`, besides its bytes.
  static constexpr std::size_t memory_per_node = 2048;

  void add(const std::string& key, std::string_view proto) {
    require(functions_.emplace(key, function{proto}).second, "the function '",
            bytes_field(proto, function_proto::name), "' is defined twice");
  }

  /// The FunctionProto that a NodeProto calls, if any. Refuses one that could never be instantiated.
  std::optional<std::string_view> callee_of(std::string_view node) {
    function* callee = find(node);
    if (callee == nullptr) return std::nullopt;
    measure(*callee, 1);
    return callee->proto;
  }

 private:
  struct function {
    std::string_view proto;
    bool is_started = false;
    std::optional<std::size_t> expanded_nodes = std::nullopt;
  };

  function* find(std::string_view node) {
    const auto found = functions_.empty() ? functions_.end() : functions_.find(callee_key(node));
    return found != functions_.end() ? &found->second : nullptr;
  }

  std::size_t measure(function& measured, int depth) {
    if (measured.expanded_nodes) return *measured.expanded_nodes;
    const std::string_view name = bytes_field(measured.proto, function_proto::name);
    require(!std::exchange(measured.is_started, true), "the function '", name, "' is recursive");
    require(depth <= deepest_nesting, "calls nest more than ", deepest_nesting, " deep");
    std::size_t count = 0;
    for_each_nested_node(message_kind::function, measured.proto, [&](std::string_view node) {
      function* callee = find(node);
      count += 1 + (callee != nullptr ? measure(*callee, depth + 1) : 0);
      require(count <= source_files::largest_expansion / memory_per_node, "the function '", name,
              "' expands to too large a graph");
    });
    return measured.expanded_nodes.emplace(count);
  }

  std::unordered_map<std::string, function> functions_;
};

}  // namespace graft::onnx::detail
