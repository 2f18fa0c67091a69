#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace graft {

/// Says that ONNX's standard and ONNX Runtime give one node different results. Which of them the model was
/// made for cannot be known, so it has to reach the written file as it is: no rule takes or makes such a
/// node, and inference tells only what holds under both readings.
struct dispute {
  static constexpr std::size_t all_axes = static_cast<std::size_t>(-1);

  std::string_view subject;  ///< Completes "ONNX and ONNX Runtime disagree on".
  /// How many leading extents of the results are the same either way. Nothing if not even their rank is.
  std::optional<std::size_t> agreed_axes = all_axes;
  /// The opset at which ONNX Runtime takes up its other reading, if it has not always had it.
  int since = 0;
};

}  // namespace graft
