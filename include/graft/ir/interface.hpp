#pragma once

#include <graft/ir/model.hpp>
#include <graft/ops/interface.hpp>

namespace graft {

/// The inputs and outputs, as the model declares them.
inline model_interface interface_of(const model& m) {
  model_interface ports;
  ports.frozen = m.frozen_inputs;
  for (const ir::value* input : m.graph().inputs()) {
    const ir::declaration& declared = *input->declared;
    ports.inputs.push_back(
        {input->name, declared.type, declared.shape, static_cast<bool>(declared.default_value)});
  }
  for (const ir::output_port& output : m.graph().output_ports())
    ports.outputs.push_back({output.name, output.declared.type, output.declared.shape});
  return ports;
}

}  // namespace graft
