#pragma once

#include <graft/core/protobuf.hpp>

#include <string_view>

namespace graft::onnx::detail {

using protobuf::as_bytes;
using protobuf::as_chars;
using protobuf::bytes_field;
using protobuf::fail_damaged;
using protobuf::field;
using protobuf::fields;
using protobuf::integer_field;

/// ONNX's own domain has two spellings.
inline std::string_view normalize_domain(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view{} : domain;
}

}  // namespace graft::onnx::detail
