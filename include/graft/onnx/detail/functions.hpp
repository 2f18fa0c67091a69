#pragma once

#include <graft/core/text.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/wire_reader.hpp>

#include <string>
#include <string_view>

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

}  // namespace graft::onnx::detail
