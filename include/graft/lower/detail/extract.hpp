#pragma once

#include <graft/ir/detail/copy.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/traverse.hpp>

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::lower {

/// The first call of a local function, as a model of its own whose inputs are like that call's.
inline model function_as_model(model m, std::string_view name) {
  ir::infer_shapes(m.graph());
  const ir::node* call = nullptr;
  ir::for_each_node(m.graph(), [&](const ir::node& n) {
    if (call == nullptr && n.op().is(trait::function_call) && n.op().name == name) call = &n;
  });
  if (call == nullptr) fail("the model calls no local function named '", name, '\'');

  const ir::graph& instance = *call->bodies().back();
  model alone;
  static_cast<model_header&>(alone) = m;
  std::vector<ir::value*> inputs(instance.inputs().size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (call->input(i) == nullptr) continue;
    ir::declaration declared{call->input(i)->info.type, call->input(i)->info.shape};
    for (std::size_t axis = 0; declared.shape && axis < declared.shape->size(); ++axis) {
      dim& d = (*declared.shape)[axis];
      if (!d.is_number() && (d.symbol_name().empty() || ir::is_anonymous(d))) d = {};
    }
    inputs[i] = &alone.graph().add_input(instance.inputs()[i]->name, std::move(declared));
  }
  const std::vector<ir::value*> outputs =
      ir::copier{}.copy_contents(instance, inputs, alone.graph(), nullptr);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr) continue;
    alone.graph().add_output(*outputs[i],
                             {instance.output_ports()[i].name, {instance.outputs()[i]->info.type}});
  }
  return alone;
}

}  // namespace graft::lower
