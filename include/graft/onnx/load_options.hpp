#pragma once

#include <graft/core/diagnostics.hpp>
#include <graft/core/tensor.hpp>
#include <graft/ops/descriptor.hpp>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace graft {

/// A shape to fix an input at.
struct input_shape {
  std::string name;
  extents shape;
};

/// For `load`.
struct load_options {
  /// Your own operators, from `graft::operators<...>()`. They take precedence over Graft's.
  operator_set operators = {};
  /// Reads the files into memory instead of mapping them, so that they may change afterwards.
  bool copy = false;
  /// An initializer that is also an input is a default, which a caller may override. It becomes a
  /// constant unless this is set.
  bool keep_overridable_initializers = false;
  /// Fixes the shapes of inputs, and with them the dimensions of the same names in other inputs.
  std::vector<input_shape> input_shapes = {};
  /// Turns inputs into constants, converted to their type. A single number fills an input of fixed shape.
  named_tensors constants = {};
  diagnostic_sink diagnostics = {};
  /// Takes the axes of inputs that share a name to be equal, as ONNX defines and many exports do not keep to.
  /// More rules may then fire, and Graft refuses to run on inputs that break the promise.
  bool trust_axis_names = false;
  /// Like `keep_overridable_initializers`, for just the names that it accepts.
  std::function<bool(std::string_view)> keep_overridable = {};
};

}  // namespace graft
