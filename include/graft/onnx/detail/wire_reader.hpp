#pragma once

#include <graft/core/detail/protobuf.hpp>
#include <graft/core/extents.hpp>

#include <cstdint>
#include <string_view>

namespace graft::onnx::detail {

using protobuf::as_bytes;
using protobuf::as_chars;
using protobuf::bytes_field;
using protobuf::field;
using protobuf::fields;
using protobuf::integer_field;

inline ints read_integers(std::string_view proto, std::uint32_t number) {
  ints integers;
  for (const field& f : fields{proto}) {
    if (f.number == number) f.for_each_integer([&](std::int64_t x) { integers.push_back(x); });
  }
  return integers;
}

/// ONNX's own domain has two spellings.
inline std::string_view normalize_domain(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view{} : domain;
}

}  // namespace graft::onnx::detail
