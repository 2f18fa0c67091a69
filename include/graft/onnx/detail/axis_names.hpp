#pragma once

#include <graft/ir/graph.hpp>

#include <cstddef>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

namespace graft::onnx::detail {

/// Makes each axis of the inputs a size of its own, under the name that it has. Exporters call both the new
/// tokens and the cached ones "sequence", and ONNX Runtime runs such files, so a name proves nothing.
inline void separate_axes(ir::graph& main) {
  std::unordered_map<std::string, std::size_t> bearers;
  for (ir::value* input : main.inputs()) {
    if (!input->declared->shape) continue;
    ir::declaration declared = *input->declared;
    for (dim& d : *declared.shape) {
      if (const std::string name{d.symbol_name()}; !name.empty()) d = dim::symbol(name, bearers[name]++);
    }
    input->info.shape = declared.shape;
    input->declared = std::make_shared<const ir::declaration>(std::move(declared));
  }
}

}  // namespace graft::onnx::detail
