#pragma once

#include <graft/ir/graph.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

// Which values of two main graphs stand for the same thing.
namespace graft::detail {

/// By value id: whether it is a constant, or is computed from constants alone.
inline std::vector<bool> fixed_values(const ir::graph& main) {
  std::vector<bool> fixed(main.value_id_limit());
  for (const ir::value& source : main.sources()) fixed[source.id()] = source.is_initializer();
  const auto is_fixed = [&](const ir::value* v) { return v == nullptr || fixed[v->id()]; };
  for (const ir::node& n : main.nodes()) {
    const bool all = n.bodies().empty() && std::all_of(n.inputs().begin(), n.inputs().end(), is_fixed);
    for (std::size_t i = 0; i < n.output_count(); ++i) fixed[n.output(i).id()] = all;
  }
  return fixed;
}

/// Unlike a bias or a scale, a weight has.
inline bool has_two_long_axes(const ir::value& v) {
  const extents shape = v.info.fixed_shape().value_or(extents{});
  return std::count_if(shape.begin(), shape.end(), [](std::int64_t n) { return n > 1; }) > 1;
}

struct named_value {
  std::string_view name;
  const ir::value* value;
};

/// What the nodes compute from the inputs, in order. An output goes by the name of its port. Any other value
/// whose name is not its alone has none.
inline std::vector<named_value> computed_values(const ir::graph& main) {
  const std::vector<bool> fixed = fixed_values(main);
  std::unordered_map<const ir::value*, std::string_view> ports;
  std::unordered_map<std::string_view, std::size_t> bearers;
  for (std::size_t i = 0; i < main.outputs().size(); ++i) {
    ports.try_emplace(main.outputs()[i], main.output_ports()[i].name);
    ++bearers[main.output_ports()[i].name];
  }
  std::vector<named_value> all;
  for (const ir::node& n : main.nodes()) {
    for (std::size_t i = 0; i < n.output_count(); ++i) {
      const ir::value& v = n.output(i);
      if (fixed[v.id()] || v.uses().empty()) continue;
      all.push_back({v.is_output() ? ports.at(&v) : v.name, &v});
      if (!v.is_output()) ++bearers[v.name];
    }
  }
  for (named_value& each : all) {
    if (!each.value->is_output() && bearers[each.name] > 1) each.name = {};
  }
  return all;
}

struct layer_pair {
  std::string_view name;
  const ir::value* reference;
  const ir::value* candidate;  ///< Null if it has none of that name.
  std::string op;              ///< See `compared_layer`.
};

/// One for each value of the reference that is a float or may be one, in order. Shapes must be inferred.
inline std::vector<layer_pair> pair_by_name(const ir::graph& reference, const ir::graph& candidate) {
  std::unordered_map<std::string_view, const ir::value*> twins;
  for (const auto& [name, value] : computed_values(candidate)) {
    if (!name.empty()) twins.emplace(name, value);
  }
  std::vector<layer_pair> pairs;
  std::unordered_map<const ir::value*, std::string_view> absorbed;  // Layers with a weight, and no twin.
  for (const auto& [name, value] : computed_values(reference)) {
    if (!is_float(value->info.type) && value->info.type != element_type::unknown) continue;
    const auto twin = twins.extract(name);
    const ir::node& maker = *value->producer();
    const auto before = absorbed.find(maker.input(0));
    pairs.push_back(
        {name, value, twin ? twin.mapped() : nullptr,
         before != absorbed.end() ? text(before->second, " + ", maker.op().name) : text(maker.op().name)});
    const ir::value* weight = maker.input(1);
    if (!twin && weight != nullptr && weight->constant() && has_two_long_axes(*weight))
      absorbed.emplace(value, maker.op().name);
  }
  return pairs;
}

}  // namespace graft::detail
