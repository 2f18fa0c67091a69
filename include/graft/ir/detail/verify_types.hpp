#pragma once

#include <graft/ir/graph.hpp>
#include <graft/ops/detail/invocation.hpp>
#include <graft/ops/invoke.hpp>

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

namespace graft::ir {
namespace detail {

inline void verify_operand_types(const node& n, int opset) {
  const op_descriptor& op = n.op();
  const int form = op.domain.empty() ? std::max(opset, op.since) : internal_opset;
  std::vector<const value_info*> inputs;
  for (const value* operand : n.inputs()) {
    const port* expected = op.input_port(inputs.size());
    require(expected != nullptr, "expected at most ", op.inputs.size(), " inputs, found ", n.inputs().size());
    inputs.push_back(operand != nullptr ? &operand->info : nullptr);
    // Signatures leave out the types that Graft does not compute with.
    if (operand == nullptr || !types::all.contains(operand->info.type) || expected->first_input_opset > form)
      continue;
    const element_type type = operand->info.type;
    const bool comes_later = op.types_of(*expected, newest_opset).contains(type);
    require(op.types_of(*expected, form).contains(type), '\'', expected->name, "' of type ", type,
            comes_later ? " needs a later opset than " : " is not allowed at opset ", opset);
  }
  for (const type_variable& variable : op.variables)
    static_cast<void>(graft::detail::bound_type(op, inputs, variable.name()));
}

inline void verify_declared_type(std::string_view role, std::string_view name, element_type declared,
                                 element_type found) {
  require(declared == found || declared == element_type::unknown || found == element_type::unknown, "the ",
          role, " '", name, "' is declared as ", declared, ", but is ", found);
}

}  // namespace detail

/// Fails if a type that inference found is one that an operator does not take at `opset`, differs from that
/// of an operand which has to have the same, or is not what an input or output declares.
inline void verify_types(const graph& g, int opset) {
  for (const value* input : g.inputs())
    detail::verify_declared_type("input", input->name, input->declared->type, input->info.type);
  for (const node& n : g.nodes()) {
    // Any other function than a region is written as it was read.
    if (n.op().is(trait::function_call) && !n.op().is(trait::sealed)) continue;
    try {
      if (!n.op().is(trait::foreign)) detail::verify_operand_types(n, opset);
      for (const auto& inner : n.bodies()) verify_types(*inner, opset);
    } catch (const error& e) {
      throw e.at_node(to_string(n));
    }
  }
  for (std::size_t i = 0; i < g.outputs().size(); ++i) {
    const output_port& port = g.output_ports()[i];
    detail::verify_declared_type("output", port.name, port.declared.type, g.outputs()[i]->info.type);
  }
}

}  // namespace graft::ir
