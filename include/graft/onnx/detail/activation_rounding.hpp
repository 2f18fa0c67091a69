#pragma once

#include <graft/ir/model.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/wire_reader.hpp>
#include <graft/onnx/detail/wire_writer.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>

// A file may allow the data of its products with block weights to be rounded to 8 bits. Graft's say so in
// their metadata, and ONNX Runtime's in each MatMulNBits.
namespace graft::onnx::detail {

inline constexpr std::string_view activation_bits_key = "graft.activation_bits";

/// Empty if the model's metadata does not say.
inline std::string_view activation_bits(const model& m) {
  for (const field& f : fields{m.annex}) {
    if (f.number == model_proto::metadata_props &&
        bytes_field(f.bytes(), entry_proto::key) == activation_bits_key)
      return bytes_field(f.bytes(), entry_proto::value);
  }
  return {};
}

inline bool allows_rounded_activations(const model& m) {
  if (const std::string_view bits = activation_bits(m); !bits.empty()) return bits == "8";
  const auto is_nbits = [](const ir::node& n) {
    return n.op().is(trait::contrib) && n.op().name == "MatMulNBits";
  };
  const auto forbids = [&](const ir::node& n) {
    constexpr std::int64_t int8_level = 4;
    const std::size_t slot = n.op().attribute_index("accuracy_level");
    return is_nbits(n) && (slot == n.attributes.size() || n.attributes[slot] != attribute_value{int8_level});
  };
  return ir::has_node(m.graph(), is_nbits) && !ir::has_node(m.graph(), forbids);
}

inline void allow_rounded_activations(model& m) {
  if (!activation_bits(m).empty()) return;
  message{}
      .add_message(
          model_proto::metadata_props,
          message{}.add_bytes(entry_proto::key, activation_bits_key).add_bytes(entry_proto::value, "8"))
      .write_to([&](std::string_view piece) { m.annex += piece; });
}

}  // namespace graft::onnx::detail
