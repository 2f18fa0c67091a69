#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/ir/traverse.hpp>

#include <algorithm>
#include <cstddef>
#include <unordered_map>
#include <vector>

namespace graft::detail {

/// The host runs some nodes, and then the device does. Each list is in the graph's order.
struct stage {
  std::vector<ir::node*> host;
  std::vector<ir::node*> device;
};

/// What a node reads, in its subgraphs too.
inline std::vector<ir::value*> operands_of(const ir::node& n) {
  std::vector<ir::value*> operands = ir::captures(n);
  operands.insert(operands.begin(), n.inputs().begin(), n.inputs().end());
  std::erase(operands, nullptr);
  return operands;
}

/// Cuts a graph into the fewest stages. A node's stage is the greatest number of times that a path to it
/// returns from the device to the host. No edge leads to an earlier stage, so the device's part of each is
/// convex, and a path through the host leads from each part to the next, so no two can be merged.
class stager {
 public:
  stager(ir::graph& g, function_ref<bool(const ir::node&)> on_device) {
    for (ir::node& n : g.nodes()) add(n, on_device(n));
    delay_weights();
  }

  [[nodiscard]] std::vector<stage> stages() const {
    std::vector<stage> all;
    for (const vertex& v : vertices_) {
      if (all.size() <= v.stage) all.resize(v.stage + 1);
      (v.on_device ? all[v.stage].device : all[v.stage].host).push_back(v.node);
    }
    return all;
  }

 private:
  struct vertex {
    ir::node* node;
    bool on_device;
    bool makes_weight;  ///< On the device, from constants alone.
    std::size_t stage = 0;
    std::vector<std::size_t> readers = {};
  };

  static std::size_t gap(const vertex& from, const vertex& to) {
    return from.on_device && !to.on_device ? 1 : 0;
  }

  void add(ir::node& n, bool on_device) {
    vertex added{&n, on_device, on_device};
    for (const ir::value* operand : operands_of(n)) {
      const auto found = places_.find(operand->producer());
      vertex* source = found != places_.end() ? &vertices_[found->second] : nullptr;
      if (!operand->constant() && (source == nullptr || !source->makes_weight)) added.makes_weight = false;
      if (source == nullptr) continue;
      added.stage = std::max(added.stage, source->stage + gap(*source, added));
      source->readers.push_back(vertices_.size());
    }
    places_.emplace(&n, vertices_.size());
    vertices_.push_back(std::move(added));
  }

  /// A DequantizeLinear of a weight belongs with its reader, though it could run in the first stage.
  void delay_weights() {
    for (auto v = vertices_.rbegin(); v != vertices_.rend(); ++v) {
      if (!v->makes_weight || v->readers.empty()) continue;
      v->stage = SIZE_MAX;
      for (const std::size_t reader : v->readers)
        v->stage = std::min(v->stage, vertices_[reader].stage - gap(*v, vertices_[reader]));
    }
  }

  std::vector<vertex> vertices_;
  std::unordered_map<const ir::node*, std::size_t> places_;
};

}  // namespace graft::detail
