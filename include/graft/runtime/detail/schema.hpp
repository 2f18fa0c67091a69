#pragma once

#include <graft/ops/schema.hpp>

#include <cstdint>
#include <string_view>

/// The tags of a .graft file's sections, and the field numbers of its messages, as in
/// docs/internals/format.md.
namespace graft::detail::schema {

inline constexpr std::string_view code_tag = "CODE";
inline constexpr std::string_view names_tag = "NAME";
inline constexpr std::string_view source_tag = "SRCE";
inline constexpr std::string_view data_tag = "DATA";

// clang-format off
namespace listing   { enum : std::uint32_t { operators = 1, devices, values, load, main, bodies, inputs, outputs, frozen }; }
namespace op        { enum : std::uint32_t { domain = 1, name, version, attribute_names }; }
namespace tensor    { enum : std::uint32_t { type = 1, shape, offset, size }; }
namespace shape     { enum : std::uint32_t { extents = 1, names, instances }; }
namespace value     { enum : std::uint32_t { type = 1, shape, constant, home, buffer, offset }; }
namespace port      { enum : std::uint32_t { type = 1, shape, name, fallback }; }
namespace function  { enum : std::uint32_t { parameters = 1, steps, results, buffers }; }
namespace buffer    { enum : std::uint32_t { size = 1 }; }
namespace step      { enum : std::uint32_t { op = 1, attributes, inputs, outputs, bodies, device, stream }; }
namespace attribute { enum : std::uint32_t { name = 1, kind, integers, bytes }; }
namespace names     { enum : std::uint32_t { values = 1, steps }; }
namespace source    { enum : std::uint32_t { graph = 1, weights }; }
// clang-format on

/// Which form of an operator a step means. ONNX's have their forms of opset 27, to which later opsets have
/// only added types, attributes and outputs.
constexpr int version_of(const op_schema& op) { return op.domain.empty() && op.since < 27 ? 27 : op.since; }

}  // namespace graft::detail::schema
