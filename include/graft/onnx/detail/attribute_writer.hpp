#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/spelling.hpp>
#include <graft/onnx/detail/wire_writer.hpp>

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace graft::onnx::detail {

inline message write_attribute(const named_attribute& attribute,
                               function_ref<message(const tensor&)> write_tensor,
                               function_ref<message(body)> write_body) {
  namespace slot = attribute_proto;
  message proto;
  proto.add_bytes(slot::name, attribute.name);
  const auto typed = [&](std::uint32_t number) { proto.add_integer(slot::type, slot::type_of(number)); };
  const attribute_value& value = attribute.value;
  switch (kind_of(value)) {
    case attribute_kind::integer:
      proto.add_integer(slot::integer, std::get<std::int64_t>(value));
      typed(slot::integer);
      break;
    case attribute_kind::real:
      proto.add_real(slot::real, std::get<float>(value));
      typed(slot::real);
      break;
    case attribute_kind::string:
      proto.add_bytes(slot::string, std::get<std::string>(value));
      typed(slot::string);
      break;
    case attribute_kind::tensor:
      proto.add_message(slot::tensor, write_tensor(std::get<tensor>(value)));
      typed(slot::tensor);
      break;
    case attribute_kind::body:
      proto.add_message(slot::graph, write_body(std::get<body>(value)));
      typed(slot::graph);
      break;
    case attribute_kind::integers:
      for (const std::int64_t x : std::get<ints>(value)) proto.add_integer(slot::integers, x);
      typed(slot::integers);
      break;
    case attribute_kind::reals:
      for (const float x : std::get<floats>(value)) proto.add_real(slot::reals, x);
      typed(slot::reals);
      break;
    case attribute_kind::strings:
      for (const std::string& x : std::get<strings>(value)) proto.add_bytes(slot::strings, x);
      typed(slot::strings);
      break;
    case attribute_kind::tensors:
      for (const tensor& x : std::get<std::vector<tensor>>(value))
        proto.add_message(slot::tensors, write_tensor(x));
      typed(slot::tensors);
      break;
    case attribute_kind::bodies:
      for (const body x : std::get<std::vector<body>>(value)) proto.add_message(slot::graphs, write_body(x));
      typed(slot::graphs);
      break;
    case attribute_kind::verbatim: proto.append(std::get<verbatim_attribute>(value).proto); break;
    case attribute_kind::absent: break;
  }
  return proto;
}

}  // namespace graft::onnx::detail
