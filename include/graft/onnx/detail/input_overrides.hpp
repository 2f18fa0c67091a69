#pragma once

#include <graft/core/spelling.hpp>
#include <graft/ir/model.hpp>
#include <graft/onnx/load_options.hpp>

#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>

// What `load_options` says about a model's inputs.
namespace graft::onnx::detail {

inline ir::value& input_named(ir::graph& g, std::string_view name) {
  strings names;
  for (ir::value* input : g.inputs()) {
    if (input->name == name) return *input;
    names.push_back(input->name);
  }
  fail("the model has no input '", name, '\'', did_you_mean(name, names), "; its inputs are ", names);
}

inline void require_fit(const ir::value& input, const extents& shape) {
  require(input.declared->foreign_type.empty(), "the input '", input.name, "' is not a tensor");
  if (!input.declared->shape) return;
  const symbolic_shape& declared = *input.declared->shape;
  bool fits = declared.size() == shape.size();
  for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) fits = !differ(declared[axis], shape[axis]);
  require(fits, "the input '", input.name, "' has the shape ", declared, ", which contradicts ", shape);
}

inline void declare_shape(ir::value& input, symbolic_shape shape) {
  ir::declaration declared = *input.declared;
  input.info.shape = declared.shape = std::move(shape);
  input.declared = std::make_shared<const ir::declaration>(std::move(declared));
}

/// The sizes that were given to each named dimension.
using given_sizes = std::map<std::string, std::set<std::int64_t>, std::less<>>;

inline void fix_shape(ir::value& input, const extents& shape, given_sizes& sizes) {
  static_cast<void>(element_count(shape));  // Refuses a negative extent.
  require_fit(input, shape);
  const ir::declaration& declared = *input.declared;
  require(!declared.default_value || declared.default_value.shape() == shape, "the input '", input.name,
          "' defaults to ", declared.default_value, ", which contradicts ", shape);
  for (std::size_t axis = 0; declared.shape && axis < shape.size(); ++axis) {
    if (const std::string_view name = (*declared.shape)[axis].symbol_name(); !name.empty())
      sizes[std::string{name}].insert(shape[axis]);
  }
  declare_shape(input, to_symbolic(shape));
}

/// Dimensions of one name are equal. A name that was given two sizes is evidently a misnomer, and stays free.
inline void adopt_sizes(ir::value& input, const given_sizes& sizes) {
  if (sizes.empty() || !input.declared->shape || input.declared->default_value) return;
  symbolic_shape shape = *input.declared->shape;
  for (dim& d : shape) {
    const auto given = sizes.find(d.symbol_name());
    if (given != sizes.end() && given->second.size() == 1) d = *given->second.begin();
  }
  declare_shape(input, std::move(shape));
}

/// The shape that a lone number takes for `input`: the declared one, with 1 for each free axis.
inline extents shape_to_fill(const ir::value& input) {
  extents shape;
  if (!input.declared->shape) return shape;
  for (const dim& d : *input.declared->shape) shape.push_back(d.is_number() ? d.number() : 1);
  return shape;
}

inline tensor constant_for(const ir::value& input, tensor given) {
  require(static_cast<bool>(given), "the value for the input '", input.name, "' is missing");
  if (given.rank() == 0 && bit_width(given.type()) >= 8) {
    const tensor_buffer filled{given.type(), shape_to_fill(input)};
    for (std::size_t at = 0; at < filled.bytes().size(); at += given.bytes().size())
      std::memcpy(&filled.bytes()[at], given.bytes().data(), given.bytes().size());
    given = filled.share();
  }
  require_fit(input, given.shape());
  const element_type type = input.declared->type;
  if (type == element_type::unknown || type == given.type()) return given;
  tensor converted = given.converted(type);
  require(is_float(type) || converted.to_vector<double>() == given.to_vector<double>(), "the input '",
          input.name, "' is ", type, ", which cannot hold the value given for it");
  return converted;
}

inline void override_inputs(ir::graph& g, const load_options& options) {
  given_sizes sizes;
  for (const input_shape& fixed : options.input_shapes)
    fix_shape(input_named(g, fixed.name), fixed.shape, sizes);
  for (ir::value* input : g.inputs()) adopt_sizes(*input, sizes);
  for (const named_tensor& constant : options.constants) {
    ir::value& input = input_named(g, constant.name);
    g.freeze_input(input, constant_for(input, constant.value));
  }
}

/// Decides on an initializer that is also an input, and notes in `header` if it is frozen. One that the
/// options give a value stays an input until they have been applied.
inline bool stays_input(std::string_view name, const load_options& options, model_header& header) {
  for (const named_tensor& constant : options.constants) {
    if (constant.name == name) return true;
  }
  if (header.ir_version < 4) return false;  // Each initializer had to be listed then, and none was a default.
  if (options.keep_overridable_initializers || (options.keep_overridable && options.keep_overridable(name)))
    return true;
  header.frozen_inputs.emplace_back(name);
  return false;
}

}  // namespace graft::onnx::detail
