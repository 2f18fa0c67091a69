#pragma once

#include <graft/onnx/detail/embedding.hpp>

#include <cstdint>
#include <optional>
#include <string_view>

namespace graft::onnx::detail {

/// The `doc_string` and `metadata_props` in which exporters leave stack traces and the paths of their
/// sources.
constexpr bool is_exporter_note(message_kind kind, std::uint32_t number) {
  switch (kind) {
    case message_kind::node: return number == 6 || number == 9;
    case message_kind::graph: return number == 10 || number == 16;
    case message_kind::function: return number == 8 || number == 14;
    default: return false;
  }
}

/// A copy without the notes on nodes, graphs and functions. Those on the model and on its values stay.
inline message without_exporter_notes(message_kind kind, std::string_view proto, std::size_t depth = 0) {
  if (kind == message_kind::graph) limits::check_nesting(depth++);
  message copy;
  for (const field& f : fields{proto}) {
    if (const std::optional<message_kind> inner = nested_kind(kind, f.number)) {
      copy.add_message(f.number, without_exporter_notes(*inner, f.bytes(), depth));
    } else if (!is_exporter_note(kind, f.number)) {
      copy.append(f.whole);
    }
  }
  return copy;
}

}  // namespace graft::onnx::detail
