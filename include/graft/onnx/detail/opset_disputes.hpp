#pragma once

#include <graft/ir/detail/dispute.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/traverse.hpp>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

// The nodes that ONNX Runtime computes in one way before some opset, and in another from then on.
namespace graft::onnx::detail {

inline std::optional<dispute> dispute_between(const ir::node& n, int one_opset, int another) {
  const std::optional<dispute> found = ir::dispute_of(n);
  return found && (one_opset < found->since) != (another < found->since) ? found : std::nullopt;
}

/// For a model whose shapes are inferred.
inline void require_same_reading(const model& m) {
  if (m.settled_opset == 0 || m.settled_opset == m.opset) return;
  ir::for_each_node(m.graph(), [&](const ir::node& n) {
    if (const std::optional<dispute> found = dispute_between(n, m.settled_opset, m.opset)) {
      throw error{
          {},
          to_string(n),
          text("ONNX Runtime reads ", found->subject, " differently from opset ", found->since, " on")};
    }
  });
}

/// Makes padding of what a window counted past it, which then means the same at every opset.
inline void pad_to_fit_window(ir::node& pool) {
  const auto slot = [&](std::string_view name) -> attribute_value& {
    return pool.attributes[pool.op().attribute_index(name)];
  };
  const ints kernel = std::get<ints>(slot("kernel_shape"));
  const symbolic_shape image = pool.input(0)->info.shape.value_or(symbolic_shape(kernel.size() + 2));
  const auto* given = std::get_if<ints>(&slot("pads"));
  ints pads = given != nullptr && !given->empty() ? *given : ints(2 * kernel.size(), 0);
  for (std::size_t i = 0; i < kernel.size(); ++i) {
    std::int64_t& after = pads[kernel.size() + i];
    if (image[i + 2].is_number()) after = std::max(after, kernel[i] - pads[i] - image[i + 2].number());
  }
  slot("pads") = pads;
  slot("auto_pad") = {};
}

/// Makes a model whose opset was just raised mean to ONNX Runtime what it did before.
inline void settle_disputes(model& m, int earlier_opset) {
  constexpr int turning_opset = 19;
  const auto is_pool = [](const ir::node& n) { return n.op().id == hash_name("AveragePool", hash_name({})); };
  m.settled_opset = m.opset;
  if (!ir::has_node(m.graph(), is_pool) || earlier_opset >= turning_opset || m.opset < turning_opset) return;
  ir::infer_shapes(m.graph());
  ir::for_each_node(m.graph(), [&](ir::node& n) {
    if (is_pool(n) && dispute_between(n, earlier_opset, m.opset)) pad_to_fit_window(n);
  });
}

}  // namespace graft::onnx::detail
