#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/text.hpp>
#include <graft/onnx/detail/embedding.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/wire_reader.hpp>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace graft::onnx::detail {

/// The domain of the functions that `partition` makes. It is what keeps them sealed in a file.
inline constexpr std::string_view region_domain = "graft.partition";

/// What identifies a local function.
inline std::string function_key(std::string_view domain, std::string_view name, std::string_view overload) {
  return text(domain, '\0', name, '\0', overload);
}

/// The key of the function that a NodeProto would call.
inline std::string callee_key(std::string_view node) {
  return function_key(normalize_domain(bytes_field(node, node_proto::domain)),
                      bytes_field(node, node_proto::op_type), bytes_field(node, node_proto::overload));
}

/// Visits a message and those in it that lead to tensors, each with the depth of its graph.
inline void for_each_nested(message_kind kind, std::string_view proto, std::size_t depth,
                            function_ref<void(message_kind, std::string_view, std::size_t)> visit) {
  limits::check_nesting(depth);
  visit(kind, proto, depth);
  for (const field& f : fields{proto}) {
    if (const auto inner = nested_kind(kind, f.number))
      for_each_nested(*inner, f.bytes(), depth + (inner == message_kind::graph ? 1 : 0), visit);
  }
}

/// About the memory that the fields of a function, a graph or a node take once they are read.
inline std::size_t size_of_fields(std::string_view proto) {
  constexpr std::size_t per_field = 512;
  std::size_t size = 0;
  for ([[maybe_unused]] const field& f : fields{proto}) size += per_field;
  return size;
}

/// The local functions of a model that is being read.
class function_table {
 public:
  void add(const std::string& key, std::string_view proto) {
    require(functions_.emplace(key, function{proto}).second, "the function '",
            bytes_field(proto, function_proto::name), "' is defined twice");
  }

  /// The FunctionProto that a NodeProto calls, if any.
  std::optional<std::string_view> callee_of(std::string_view node) {
    const function* callee = find(node);
    return callee != nullptr ? std::optional{callee->proto} : std::nullopt;
  }

  /// What the calls in a GraphProto will add at least, found without making them. Fails on recursion.
  std::size_t expansion_of(std::string_view graph) {
    return functions_.empty() ? 0 : size_of_calls(message_kind::graph, graph, 0);
  }

 private:
  struct function {
    std::string_view proto;
    bool is_started = false;
    std::optional<std::size_t> instance_size = std::nullopt;
  };

  function* find(std::string_view node) {
    const auto found = functions_.empty() ? functions_.end() : functions_.find(callee_key(node));
    return found != functions_.end() ? &found->second : nullptr;
  }

  /// Stops just past the limit, so that no sum overflows.
  std::size_t size_of_calls(message_kind outer, std::string_view proto, std::size_t depth) {
    std::size_t size = 0;
    for_each_nested(
        outer, proto, depth, [&](message_kind kind, std::string_view part, std::size_t inner_depth) {
          const bool is_copied =
              kind == message_kind::function || kind == message_kind::graph || kind == message_kind::node;
          if (outer == message_kind::function && is_copied) size += size_of_fields(part);
          if (function* callee = kind == message_kind::node ? find(part) : nullptr)
            size += size_of_instance(*callee, inner_depth + 1);
          size = std::min(size, limits::expansion + 1);
        });
    return size;
  }

  std::size_t size_of_instance(function& callee, std::size_t depth) {
    if (callee.instance_size) return *callee.instance_size;
    require(!std::exchange(callee.is_started, true), "the function '",
            bytes_field(callee.proto, function_proto::name), "' is recursive");
    return callee.instance_size.emplace(callee.proto.size() +
                                        size_of_calls(message_kind::function, callee.proto, depth));
  }

  std::unordered_map<std::string, function> functions_;
};

}  // namespace graft::onnx::detail
