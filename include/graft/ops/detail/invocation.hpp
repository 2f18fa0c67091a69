#pragma once

#include <graft/ops/invoke.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace graft {
namespace detail {

inline void check_operands(const op_descriptor& op, std::span<const value_info* const> inputs,
                           std::size_t output_count) {
  require(inputs.empty() || op.input_port(inputs.size() - 1) != nullptr, "expected at most ",
          op.inputs.size(), " inputs, found ", inputs.size());
  require(output_count == 0 || op.output_port(output_count - 1) != nullptr, "expected at most ",
          op.outputs.size(), " outputs, found ", output_count);
  for (std::size_t i = 0; i < inputs.size() || i < op.inputs.size(); ++i) {
    const port& expected = *op.input_port(i);
    if (i >= inputs.size() || inputs[i] == nullptr) {
      require(!expected.is_required(), "the input '", expected.name, "' is missing");
    } else if (const element_type type = inputs[i]->type; type != element_type::unknown) {
      const type_set allowed = op.types_of(expected);
      require(allowed.contains(type), "the input '", expected.name, "' has the unsupported type ", type,
              "; expected one of ", allowed);
    }
  }
}

inline void check_words(const op_descriptor& op, std::span<const attribute_value> attributes) {
  for (std::size_t slot = 0; slot < attributes.size() && slot < op.attributes.size(); ++slot) {
    const auto* word = std::get_if<std::string>(&attributes[slot]);
    if (word != nullptr && !op.attributes[slot].words.empty()) checked_place(op.attributes[slot], *word);
  }
}

/// The type that the inputs give to a type variable, or unknown. Fails if they disagree.
inline element_type bound_type(const op_descriptor& op, std::span<const value_info* const> inputs,
                               std::string_view variable) {
  element_type bound = element_type::unknown;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const port& input = *op.input_port(i);
    if (inputs[i] == nullptr || inputs[i]->type == element_type::unknown) continue;
    if (input.variable != variable || input.count == arity::mixed) continue;
    require(bound == element_type::unknown || bound == inputs[i]->type, "the input '", input.name,
            "' must be ", bound, " like those before it, but is ", inputs[i]->type);
    bound = inputs[i]->type;
  }
  return bound;
}

/// One entry for each output of the node or of the signature, with the types that the signature implies.
inline std::vector<value_info> typed_outputs(const op_descriptor& op,
                                             std::span<const value_info* const> inputs,
                                             std::size_t output_count) {
  std::vector<value_info> outputs(output_count > op.outputs.size() ? output_count : op.outputs.size());
  for (const type_variable& variable : op.variables) {
    const element_type bound = bound_type(op, inputs, variable.name());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (op.output_port(i)->variable == variable.name()) outputs[i].type = bound;
    }
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (const type_set allowed = op.types_of(*op.output_port(i)); allowed.size() == 1)
      outputs[i].type = allowed.front();
  }
  return outputs;
}

/// Converts what the kernel wrote to the output's own type, and holds the kernel to the shape function.
inline void finish_output(tensor& output, const value_info& inferred, std::size_t index) {
  require(static_cast<bool>(output), "the kernel did not set output ", index);
  if (inferred.type != element_type::unknown && inferred.type != output.type())
    output = output.converted(inferred.type);
  bool agrees = !inferred.shape || inferred.shape->size() == output.rank();
  for (std::size_t axis = 0; agrees && inferred.shape && axis < output.rank(); ++axis) {
    agrees = !differ((*inferred.shape)[axis], output.shape()[axis]);
  }
  require(agrees, "the kernel made ", output, " where the shape function promised ", inferred);
}

/// Sets the outputs without a kernel if there is nothing in any of them.
inline bool set_empty_outputs(call_frame& frame) {
  for (std::size_t i = 0; i < frame.output_count; ++i) {
    const std::optional<extents> shape = frame.inferred[i].fixed_shape();
    if (!shape || element_count(*shape) != 0 || frame.inferred[i].type == element_type::unknown) return false;
  }
  for (std::size_t i = 0; i < frame.output_count; ++i)
    static_cast<void>(node_call{frame}.write_as(i, frame.inferred[i].type));
  return true;
}

}  // namespace detail

template <class>
std::vector<value_info> infer_outputs(const op_descriptor& op, std::span<const attribute_value> attributes,
                                      std::span<const value_info* const> inputs, std::size_t output_count,
                                      node_inference::body_inference infer_body) {
  detail::check_operands(op, inputs, output_count);
  detail::check_words(op, attributes);
  std::vector<value_info> outputs = detail::typed_outputs(op, inputs, output_count);
  for (const value_info* input : inputs) {
    if (input != nullptr && !input->shape && !op.is(trait::unranked)) return outputs;
  }
  op.infer({attributes, inputs, outputs, output_count, infer_body});
  for (const value_info& output : outputs) limits::check_rank(output.rank().value_or(0));
  return outputs;
}

template <class>
std::vector<tensor> invoke(const op_descriptor& op, std::span<const attribute_value> attributes,
                           std::span<const tensor> inputs, std::size_t output_count, kernel_host& host,
                           byte_allocator allocate) {
  if (op.compute == nullptr) fail(why_no_kernel(op));
  std::vector<value_info> known(inputs.size());
  std::vector<const value_info*> operands(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) operands[i] = &(known[i] = value_info::of(inputs[i]));
  }

  detail::call_frame frame{attributes, inputs, output_count, &host, allocate};
  if (detail::has_body(op)) {  // What a subgraph returns is known only once it has run.
    detail::check_operands(op, operands, output_count);
    frame.inferred.resize(output_count);
  } else {
    frame.inferred = infer_outputs(op, attributes, operands, output_count, detail::no_bodies);
  }
  frame.outputs.resize(frame.inferred.size());
  if (!detail::set_empty_outputs(frame)) op.compute(node_call{frame});

  frame.outputs.resize(output_count);
  for (std::size_t i = 0; i < output_count; ++i)
    detail::finish_output(frame.outputs[i], frame.inferred[i], i);
  return std::move(frame.outputs);
}

}  // namespace graft
