#pragma once

#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/tensor_reader.hpp>
#include <graft/onnx/detail/wire_writer.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace graft::onnx::detail {

/// The messages on the way to a tensor.
enum class message_kind : std::uint8_t { model, function, training, graph, node, attribute, sparse, tensor };

inline std::optional<message_kind> nested_kind(message_kind outer, std::uint32_t number) {
  struct nesting {
    message_kind outer;
    std::uint32_t number;
    message_kind inner;
  };
  using kind = message_kind;
  static constexpr std::array<nesting, 19> nestings{{
      {kind::model, model_proto::graph, kind::graph},
      {kind::model, model_proto::functions, kind::function},
      {kind::model, model_proto::training_info, kind::training},
      {kind::function, function_proto::node, kind::node},
      {kind::function, function_proto::default_attribute, kind::attribute},
      {kind::training, training_proto::initialization, kind::graph},
      {kind::training, training_proto::algorithm, kind::graph},
      {kind::graph, graph_proto::node, kind::node},
      {kind::graph, graph_proto::initializer, kind::tensor},
      {kind::graph, graph_proto::sparse_initializer, kind::sparse},
      {kind::node, node_proto::attribute, kind::attribute},
      {kind::attribute, attribute_proto::tensor, kind::tensor},
      {kind::attribute, attribute_proto::tensors, kind::tensor},
      {kind::attribute, attribute_proto::graph, kind::graph},
      {kind::attribute, attribute_proto::graphs, kind::graph},
      {kind::attribute, attribute_proto::sparse_tensor, kind::sparse},
      {kind::attribute, attribute_proto::sparse_tensors, kind::sparse},
      {kind::sparse, sparse_proto::values, kind::tensor},
      {kind::sparse, sparse_proto::indices, kind::tensor},
  }};
  for (const nesting& entry : nestings) {
    if (entry.outer == outer && entry.number == number) return entry.inner;
  }
  return std::nullopt;
}

/// A message that is carried verbatim must not point into files that it will leave behind. This is a copy of
/// it with its external tensors inside, or nothing if it has none.
inline std::optional<message> with_data_embedded(message_kind kind, std::string_view proto,
                                                 source_files& files, std::size_t depth = 0) {
  if (kind == message_kind::graph) limits::check_nesting(++depth);
  message copy;
  if (kind == message_kind::tensor) {
    if (integer_field(proto, tensor_proto::data_location) != 1) return std::nullopt;
    for (const field& f : fields{proto}) {
      if (f.number != tensor_proto::external_data && f.number != tensor_proto::data_location)
        copy.append(f.whole);
    }
    return copy.add_shared(tensor_proto::raw_data, read_tensor_proto(proto, files).storage());
  }
  const char* copied_until = proto.data();
  for (const field& f : fields{proto}) {
    const std::optional<message_kind> inner_kind = nested_kind(kind, f.number);
    if (!inner_kind) continue;
    if (const std::optional<message> inner = with_data_embedded(*inner_kind, f.bytes(), files, depth)) {
      copy.append({copied_until, f.whole.data()}).add_message(f.number, *inner);
      copied_until = f.whole.data() + f.whole.size();
    }
  }
  if (copied_until == proto.data()) return std::nullopt;
  return copy.append({copied_until, proto.data() + proto.size()});
}

inline shared_bytes self_contained(message_kind kind, std::string_view proto, source_files& files) {
  const std::optional<message> embedded = with_data_embedded(kind, proto, files);
  return embedded ? embedded->serialized() : files.share(proto);
}

}  // namespace graft::onnx::detail
