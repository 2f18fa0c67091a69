#pragma once

#include <graft/core/samples.hpp>
#include <graft/core/spelling.hpp>
#include <graft/ops/decoder_interface.hpp>
#include <graft/ops/interface.hpp>

#include <cstring>
#include <utility>
#include <vector>

namespace graft {

/// The state that one streaming model hands from run to run:
///
///     const named_tensors outputs = run(state.inputs_for(next));
///     state.keep(outputs);
class carried_state {
 public:
  /// Carries nothing.
  carried_state() = default;

  /// Fails if the model lacks one of the names.
  carried_state(const model_interface& ports, std::vector<carry> carries)
      : ports_{ports.inputs}, implied_{ports}, carries_{std::move(carries)}, state_(carries_.size()) {
    for (std::size_t i = 0; i < carries_.size(); ++i) {
      const auto& [output, input] = carries_[i];
      require(find_named(ports.outputs, output) != nullptr, "cannot carry '", output, '\'',
              did_you_mean(output, ports.outputs, &interface_port::name), ": the model's outputs are ",
              quoted_names(ports.outputs));
      require(find_named(ports.inputs, input) != nullptr, "cannot carry into '", input, '\'',
              did_you_mean(input, ports.inputs, &interface_port::name), ": the model's inputs are ",
              quoted_names(ports.inputs));
      for (std::size_t j = 0; j < i; ++j)
        require(carries_[j].input != input, "two outputs are carried into '", input, '\'');
    }
  }

  /// The sample's inputs and the state. A stream starts from the sample's own value of a carried input, or
  /// from zeros, whose free dimensions are as in the other inputs or else 1. A decoder also gets the inputs
  /// that its tokens imply.
  [[nodiscard]] named_tensors inputs_for(const sample& next) const {
    named_tensors inputs = next.inputs;
    for (std::size_t i = 0; i < carries_.size(); ++i) {
      const std::string& name = carries_[i].input;
      const bool goes_on = next.continues && state_[i];
      if (named_tensor* given = find_named(inputs, name)) {
        if (goes_on) given->value = state_[i];
      } else {
        inputs.push_back({name, goes_on ? state_[i] : zeros_for(*find_named(ports_, name), inputs)});
      }
    }
    implied_.add_to(inputs);
    return inputs;
  }

  void keep(const named_tensors& outputs) {
    for (std::size_t i = 0; i < carries_.size(); ++i) {
      const named_tensor* output = find_named(outputs, carries_[i].output);
      require(output != nullptr, "the run gave no output '", carries_[i].output, "' to carry");
      state_[i] = output->value;
    }
  }

 private:
  /// That of the first axis of this name among the inputs, or 1.
  [[nodiscard]] std::int64_t size_named(std::string_view name, const named_tensors& inputs) const {
    for (const interface_port& port : ports_) {
      for (std::size_t axis = 0; !name.empty() && port.shape && axis < port.shape->size(); ++axis) {
        const named_tensor* given =
            (*port.shape)[axis].symbol_name() == name ? find_named(inputs, port.name) : nullptr;
        if (given != nullptr && port.admits(given->value.shape())) return given->value.shape()[axis];
      }
    }
    return 1;
  }

  [[nodiscard]] tensor zeros_for(const interface_port& port, const named_tensors& others) const {
    if (!port.shape || !types::all.contains(port.type))
      fail("cannot start the carried input '", port.name, "' (", port,
           ") from zeros; give it in the samples");
    extents shape;
    for (const dim& d : *port.shape)
      shape.push_back(d.is_number() ? d.number() : size_named(d.symbol_name(), others));
    const tensor_buffer zeros{port.type, std::move(shape)};
    std::memset(zeros.bytes().data(), 0, zeros.bytes().size());
    return zeros.share();
  }

  std::vector<interface_port> ports_;
  decoder::implied_inputs implied_;
  std::vector<carry> carries_;
  std::vector<tensor> state_;
};

}  // namespace graft
