#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/onnx/detail/embedding.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/tensor_reader.hpp>
#include <graft/ops/attribute.hpp>

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace graft::onnx::detail {

/// The field that holds an attribute's value, or 0 for a kind that Graft only carries along.
inline std::uint32_t value_field_of(std::string_view proto) {
  const std::int64_t type = integer_field(proto, attribute_proto::type);
  for (std::uint32_t number = attribute_proto::real; number <= attribute_proto::graphs; ++number) {
    if (attribute_proto::type_of(number) == type) return number;
  }
  if (type != 0) return 0;
  for (const field& f : fields{proto}) {  // The oldest files do not state the type.
    if (f.number >= attribute_proto::real && f.number <= attribute_proto::graphs) return f.number;
  }
  return 0;
}

inline floats read_reals(std::string_view proto, std::uint32_t number) {
  floats reals;
  for (const field& f : fields{proto}) {
    if (f.number != number || f.numbers_of_size(sizeof(float)).empty()) continue;
    const std::size_t before = reals.size();
    reals.resize(before + f.payload.size() / sizeof(float));
    std::memcpy(&reals[before], f.payload.data(), f.payload.size());
  }
  return reals;
}

template <class Read>
auto read_each(std::string_view proto, std::uint32_t number, const Read& read) {
  std::vector<decltype(read(proto))> all;
  for (const field& f : fields{proto}) {
    if (f.number == number) all.push_back(read(f.bytes()));
  }
  return all;
}

/// The value of an AttributeProto. `defer_graph` takes each GraphProto, to read once its node exists.
inline attribute_value read_attribute_value(std::string_view proto, source_files& files,
                                            function_ref<body(std::string_view)> defer_graph) {
  const auto to_string = [](std::string_view bytes) { return std::string{bytes}; };
  const auto to_tensor = [&](std::string_view bytes) { return read_tensor_proto(bytes, files); };
  switch (const std::uint32_t number = value_field_of(proto)) {
    case attribute_proto::real: {
      const floats given = read_reals(proto, number);
      return given.empty() ? 0.0F : given.back();
    }
    case attribute_proto::integer: return integer_field(proto, number);
    case attribute_proto::string: return to_string(bytes_field(proto, number));
    case attribute_proto::tensor: return to_tensor(bytes_field(proto, number));
    case attribute_proto::graph: return defer_graph(bytes_field(proto, number));
    case attribute_proto::reals: return read_reals(proto, number);
    case attribute_proto::integers: return read_integers(proto, number);
    case attribute_proto::strings: return read_each(proto, number, to_string);
    case attribute_proto::tensors: return read_each(proto, number, to_tensor);
    case attribute_proto::graphs: return read_each(proto, number, defer_graph);
    default: break;
  }
  verbatim_attribute carried;  // Without its name, which changes when a function passes it on.
  const shared_bytes whole = self_contained(message_kind::attribute, proto, files);
  for (const field& f : fields{as_chars(whole.bytes)}) {
    if (f.number != attribute_proto::name) carried.proto += f.whole;
  }
  return carried;
}

}  // namespace graft::onnx::detail
