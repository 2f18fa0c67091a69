#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/ir/graph.hpp>
#include <graft/ir/traverse.hpp>

#include <algorithm>
#include <vector>

namespace graft::ir {

/// Whether nothing reads a node, and Graft knows that it does nothing else.
inline bool is_dead(const node& n) {
  return !n.is_used() && (!n.op().is(trait::foreign) || n.op().is(trait::function_call));
}

/// Erases distinct unused nodes, and then the nodes and initializers that only they kept alive.
/// `on_erase` sees each node just before it goes.
inline void erase_with_operands(std::vector<node*> unused, function_ref<void(const node&)> on_erase) {
  std::vector<value*> operands;
  while (!unused.empty()) {
    node& n = *unused.back();
    unused.pop_back();
    operands = n.bodies().empty() ? std::vector<value*>{} : captures(n);
    for (value* operand : n.inputs()) {
      if (operand != nullptr) operands.push_back(operand);
    }
    on_erase(n);
    n.owner().erase(n);

    // One entry for each producer or source, so that nothing is erased twice.
    const auto origin = [](const value* v) {
      return v->producer() != nullptr ? v->producer()->output().id() : v->id();
    };
    std::erase_if(operands, [](const value* v) { return !v->uses().empty(); });
    std::sort(operands.begin(), operands.end(),
              [&](const value* a, const value* b) { return origin(a) < origin(b); });
    operands.erase(std::unique(operands.begin(), operands.end(),
                               [&](const value* a, const value* b) { return origin(a) == origin(b); }),
                   operands.end());
    for (value* operand : operands) {
      if (operand->is_initializer()) {
        operand->owner().erase(*operand);
      } else if (operand->producer() != nullptr && is_dead(*operand->producer())) {
        unused.push_back(operand->producer());
      }
    }
  }
}

}  // namespace graft::ir
