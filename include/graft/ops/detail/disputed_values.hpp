#pragma once

#include <graft/ops/dispute.hpp>
#include <graft/ops/inference.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>

// The disputes that hang on the elements of an operand, and so are seen only where that is constant.
namespace graft::ops::detail {

/// Whether an input is a constant of floats, one of which passes the test.
[[gnu::noinline]] inline bool holds_float(const node_inference& op, std::size_t index,
                                          function_ref<bool(double)> test) {
  if (!op.has_input(index) || !is_float(op.input(index).constant.type())) return false;
  const elements<double> all = op.input(index).constant.values<double>();
  return std::any_of(all.begin(), all.end(), test);
}

/// ONNX Runtime passes over NaN, or not, by where it stands.
inline std::optional<dispute> disputed_order(const node_inference& op, std::size_t index = 0) {
  if (!holds_float(op, index, [](double x) { return is_nan(x); })) return std::nullopt;
  return dispute{"where NaN stands among numbers"};
}

/// ONNX Runtime computes some integer results in double, and does not let them wrap around.
inline std::optional<dispute> disputed_magnitude(element_type type, double magnitude) {
  if (magnitude < (bit_width(type) == 64 ? 0x1p53 : 0x1p31)) return std::nullopt;
  return dispute{"integers that overflow, or that a double cannot hold"};
}

}  // namespace graft::ops::detail
