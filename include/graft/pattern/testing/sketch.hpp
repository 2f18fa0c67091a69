#pragma once

#include <graft/ir/availability.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ir/model.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/pattern/detail/node_attribute.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graft::pattern::detail::testing {

/// A model, and inputs on which it runs.
struct trial {
  model original;
  std::vector<named_tensors> runs;
};

/// A graph in the making, in which each node is run as it is added. It only grows at its ends, so cutting
/// those off takes back a failed attempt.
struct sketch {
  /// A place in `values`.
  using id = std::size_t;
  static constexpr id omitted = SIZE_MAX;

  enum class origin : std::uint8_t { input, constant, result };

  struct value {
    std::string name;
    origin source;
    tensor contents;
    std::optional<symbolic_shape> declared = std::nullopt;  ///< Of an input.
  };

  struct node {
    const op_descriptor* op;
    std::vector<id> operands;
    std::vector<attribute_value> attributes;
    std::size_t result_count = 1;
    id first_result = omitted;
  };

  std::vector<value> values;
  std::vector<node> nodes;
  std::vector<id> outputs;

  id add(value source) {
    values.push_back(std::move(source));
    return values.size() - 1;
  }

  /// Returns the node's first result. Fails if the operator rejects it.
  id add(node added) {
    std::vector<tensor> operands;
    operands.reserve(added.operands.size());
    for (const id operand : added.operands)
      operands.push_back(operand != omitted ? values[operand].contents : tensor{});
    graft::detail::lone_host host{thread_pool::serial()};
    added.first_result = values.size();
    for (tensor& result : invoke(*added.op, added.attributes, operands, added.result_count, host, allocate))
      values.push_back({text('t', values.size()), origin::result, std::move(result)});
    return nodes.emplace_back(std::move(added)).first_result;
  }

  /// Grows with the nodes, axes and elements.
  [[nodiscard]] std::size_t size() const {
    std::size_t total = 0;
    for (const value& v : values)
      total += 1 + v.contents.rank() + (v.contents.size() > 0 ? v.contents.size() : 2);
    return total;
  }

  /// The model, at the first opset from `least_opset` on that has all its nodes. A `wordy` one spells out the
  /// attributes that say nothing new, as exporters do.
  [[nodiscard]] trial finish(int least_opset, bool wordy) const {
    trial made{model{least_opset}, {named_tensors{}}};
    ir::graph& g = made.original.graph();
    std::vector<ir::value*> built(values.size());
    for (id i = 0; i < values.size(); ++i) {
      const value& v = values[i];
      if (v.source == origin::constant) built[i] = &g.add_constant(v.contents, v.name);
      if (v.source != origin::input) continue;
      built[i] = &g.add_input(v.name, {v.contents.type(), v.declared});
      made.runs[0].push_back({v.name, v.contents});
    }
    for (const node& n : nodes) {
      std::vector<ir::value*> operands;
      operands.reserve(n.operands.size());
      for (const id operand : n.operands) operands.push_back(operand != omitted ? built[operand] : nullptr);
      const ir::node& added = g.insert(nullptr, *n.op, operands, n.attributes, n.result_count);
      for (std::size_t i = 0; i < n.result_count; ++i) {
        built[n.first_result + i] = &added.output(i);
        added.output(i).name = values[n.first_result + i].name;
      }
    }
    for (const id output : outputs) {
      if (!built[output]->is_output())
        g.add_output(*built[output], {values[output].name, {values[output].contents.type()}});
    }
    ir::infer_shapes(g);
    for (ir::node& n : g.nodes()) {
      for (std::size_t slot = 0; wordy && slot < n.attributes.size(); ++slot) {
        const node_attribute attribute{n, slot};
        if (attribute.spec().since == 0) n.attributes[slot] = attribute.value();
        if (auto* axis = std::get_if<std::int64_t>(&n.attributes[slot]);
            axis != nullptr && *axis < 0 && attribute.spec().implied == implied_by::rank)
          *axis += to_int(n.input(0)->info.rank().value_or(0));
      }
    }
    int& opset = made.original.opset;
    for (const ir::node& n : g.nodes()) {
      while (opset < newest_opset && !ir::obstacle_at_opset(n, opset).empty()) ++opset;
      if (!ir::obstacle_at_opset(n, opset).empty()) opset = internal_opset;
    }
    return made;
  }

 private:
  /// A random number may end up as a size.
  static writable_bytes allocate(std::size_t size) {
    constexpr std::size_t largest = std::size_t{1} << 22U;
    require(size <= largest, "a result of ", size, " bytes is too large for a trial");
    return allocate_bytes(size);
  }
};

}  // namespace graft::pattern::detail::testing
