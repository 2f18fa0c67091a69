#pragma once

#include <graft/ir/node_filter.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace graft {

/// A `graph_rule` of the pipeline gets these if its function takes them after the graph.
struct fusion_options {
  /// The operators that an elementwise cluster may hold, by their ONNX names. Empty for all that it can.
  std::vector<std::string> allowed = {};
  /// A cluster of fewer nodes stays unfused.
  std::size_t min_cluster_size = 2;
  /// Nodes that no cluster may hold. The pipeline adds those that are reserved.
  node_filter excluded = {};

  [[nodiscard]] bool allows(std::string_view operator_name) const {
    return allowed.empty() || std::find(allowed.begin(), allowed.end(), operator_name) != allowed.end();
  }
};

}  // namespace graft
