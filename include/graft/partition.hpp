#pragma once

#include <graft/core/text.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/node_filter.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace graft {

/// For `partition`.
struct partition_options {
  /// The functions are `name_1`, `name_2` and so on. Give each back end its own.
  std::string name = "region";
  /// A region of fewer nodes is not worth a call, and its nodes are left out.
  std::size_t min_nodes = 1;
};

/// The regions that `partition` made, and what it left out.
struct partition_report {
  /// One local function.
  struct region {
    std::string function;              ///< For `extract_function`.
    std::vector<std::string> nodes;    ///< As errors name them: "Conv 'stem'".
    std::vector<std::string> inputs;   ///< The call's operands in order, weights too.
    std::vector<std::string> outputs;  ///< The values that are read outside the region, or are outputs.
  };

  /// In the order in which each graph runs them. Those of a subgraph go before those of the graph around it.
  std::vector<region> regions;
  /// The nodes in no region, apart from constants and the calls of earlier regions.
  std::vector<std::string> left_out;
};

/// Gathers the nodes that `supported` accepts into regions, and replaces each by a call of a local function
/// in the domain "graft.partition". Rules and passes leave those calls alone, also once the model has been
/// saved and loaded, and so does another `partition`. Only `compile` opens them.
///
/// Regions are convex: no path leaves one and comes back to it, not even through other regions. A graph gets
/// the fewest regions for which that holds, so no two of them could be one, and a region may hold branches
/// that do not touch. A node with subgraphs joins a region if it and all in them are supported; otherwise
/// they get regions of their own.
///
/// `supported` sees each node once, with its shapes inferred, before anything changes. It is not asked about
/// constants: sizes, axes and other short lists are copied into the function, and weights are operands of the
/// call. An opset under 9, in which a function cannot hold integers, is raised to 9.
template <class = void>
partition_report partition(model& m, const node_filter& supported, const partition_options& options = {});

/// A line for each region, and for each node that is left out.
inline std::string to_string(const partition_report& report) {
  const auto counted = [](const std::vector<std::string>& items, const char* noun) {
    return text(items.size(), ' ', noun, items.size() == 1 ? "" : "s");
  };
  std::string lines;
  for (const partition_report::region& region : report.regions) {
    lines += text(region.function, ": ", counted(region.nodes, "node"), ", ", counted(region.inputs, "input"),
                  ", ", counted(region.outputs, "output"), '\n');
  }
  lines += text("Left out: ", counted(report.left_out, "node"), '\n');
  for (const std::string& node : report.left_out) lines += text("  ", node, '\n');
  return lines;
}

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/detail/partitioner.hpp>
#endif
