#pragma once

#include <graft/detail/outlining.hpp>
#include <graft/detail/stages.hpp>
#include <graft/ir/infer.hpp>
#include <graft/onnx/detail/functions.hpp>
#include <graft/onnx/detail/operator_catalog.hpp>
#include <graft/onnx/opset.hpp>
#include <graft/partition.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

namespace graft {
namespace detail {

class partitioner {
 public:
  partitioner(model& m, const partition_options& options)
      : model_{&m}, options_{&options}, catalog_{{}, m}, on_device_(m.graph().node_id_limit()) {
    for (const local_function& function : m.functions) taken_.insert(function.name);
  }

  partition_report run(const node_filter& supported) {
    ir::infer_shapes(model_->graph());
    ask(model_->graph(), supported);
    cut(model_->graph());
    erase_copied_constants();
    ir::infer_shapes(model_->graph());
    return std::move(report_);
  }

 private:
  static bool is_constant(const ir::node& n) { return n.output_count() == 1 && n.output().constant(); }

  /// Those in which regions are sought. A call's body is only an instance of its function.
  static auto subgraphs_of(const ir::node& n) {
    return n.bodies().first(n.op().is(trait::function_call) ? 0 : n.bodies().size());
  }

  /// Returns whether the device takes all of `g`.
  bool ask(const ir::graph& g, const node_filter& supported) {
    bool takes_all = true;
    for (const ir::node& n : g.nodes()) {
      if (is_constant(n)) continue;
      if (n.op().is(trait::sealed)) taken_.emplace(n.op().name);
      bool takes = !n.op().is(trait::sealed) && supported(n);
      for (const auto& inner : subgraphs_of(n)) takes = ask(*inner, supported) && takes;
      on_device_[n.id()] = takes;
      takes_all = takes_all && takes;
    }
    return takes_all;
  }

  /// Builds the graph again behind itself, stage by stage.
  void cut(ir::graph& g) {
    for (const ir::node& n : g.nodes()) {
      if (on_device_[n.id()]) continue;
      for (const auto& inner : subgraphs_of(n)) cut(*inner);
    }
    for (const stage& next :
         stager{g, [&](const ir::node& n) -> bool { return on_device_[n.id()]; }}.stages()) {
      leave_out(next.host);
      if (!next.device.empty()) make_region(next.device);
    }
  }

  void leave_out(std::span<ir::node* const> nodes) {
    for (ir::node* n : nodes) {
      if (!is_constant(*n) && !n->op().is(trait::sealed)) report_.left_out.push_back(to_string(*n));
      const ir::node& moved = ir::copier{}.copy_node(*n, n->owner(), nullptr);
      for (std::size_t i = 0; i < n->output_count(); ++i) n->output(i).replace_uses_with(moved.output(i));
      n->owner().erase(*n);
    }
  }

  void make_region(std::span<ir::node* const> members) {
    const boundary edge{members};
    if (members.size() < options_->min_nodes || edge.outputs.empty()) return leave_out(members);
    partition_report::region& region = report_.regions.emplace_back();
    do {
      region.function = text(options_->name, '_', ++last_number_);
    } while (taken_.contains(region.function));
    for (const ir::node* n : members) region.nodes.push_back(to_string(*n));
    region.inputs = named(edge.inputs, region.function + "_input_");
    region.outputs = named(edge.outputs, region.function + "_output_");
    outline(members, edge,
            *catalog_
                 .bind_foreign({onnx::detail::region_domain, region.function},
                               trait::foreign | trait::function_call | trait::sealed)
                 .op);
  }

  /// A back end knows its operands by name, so those that have none get one.
  static std::vector<std::string> named(std::span<ir::value* const> values, std::string_view stem) {
    std::vector<std::string> names;
    for (ir::value* v : values) {
      if (v->name.empty()) v->name = text(stem, names.size());
      names.push_back(v->name);
    }
    return names;
  }

  void erase_copied_constants() {
    const auto is_spare = [](const ir::value& v) { return is_parameter(v) && v.uses().empty(); };
    ir::for_each_written_graph(model_->graph(), [&](ir::graph& g) {
      for (auto next = g.sources().begin(); next != g.sources().end();) {
        if (ir::value& source = *next++; is_spare(source)) g.erase(source);
      }
      for (auto next = g.nodes().begin(); next != g.nodes().end();) {
        if (ir::node& n = *next++; is_constant(n) && is_spare(n.output())) g.erase(n);
      }
    });
  }

  model* model_;
  const partition_options* options_;
  onnx::detail::operator_catalog catalog_;
  std::vector<bool> on_device_;  ///< By the id of each original node.
  std::unordered_set<std::string> taken_;
  std::size_t last_number_ = 0;
  partition_report report_;
};

inline bool is_identifier(std::string_view name) {
  constexpr std::string_view allowed = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return name.find_first_not_of(allowed) == std::string_view::npos &&
         name.find_first_not_of("0123456789") == 0;
}

}  // namespace detail

template <class>
partition_report partition(model& m, const node_filter& supported, const partition_options& options) try {
  constexpr int first_with_integer_constants = 9;
  require(static_cast<bool>(supported), "the filter of supported nodes is empty");
  require(detail::is_identifier(options.name), "the name '", options.name,
          "' is not an identifier, as that of a function has to be");
  raise_opset(m, first_with_integer_constants);
  return detail::partitioner{m, options}.run(supported);
} catch (const error& e) {
  throw e.stage().empty() ? e.in_stage("partitioning") : e;
}

}  // namespace graft
