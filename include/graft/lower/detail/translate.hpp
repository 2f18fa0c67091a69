#pragma once

#include <graft/ir/interface.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/runtime/code.hpp>

#include <span>
#include <utility>
#include <vector>

namespace graft::lower {
namespace detail {

class translator {
 public:
  explicit translator(const model& m)
      : ids_(m.graph().value_id_limit(), code::no_value), needed_(m.graph().node_id_limit()) {
    listing_.ports = interface_of(m);
    listing_.source_claim = m.source_claim;
    for (const ir::value* input : m.graph().inputs()) {
      if (const tensor& fallback = input->declared->default_value)
        listing_.defaults.push_back({input->name, fallback});
    }
    mark_needed(m.graph());
    listing_.main = translate(m.graph());
  }

  code::listing take() { return std::move(listing_); }

 private:
  /// Backwards, so that all readers of a node have been seen when it is reached.
  void mark_needed(const ir::graph& g) {
    mark_producers(g.outputs());
    for (auto n = g.nodes().rbegin(); n != g.nodes().rend(); ++n) {
      if (!needed_[n->id()]) continue;
      mark_producers(n->inputs());
      for (const auto& inner : n->bodies()) mark_needed(*inner);
    }
  }

  void mark_producers(std::span<ir::value* const> values) {
    for (const ir::value* v : values) {
      if (v != nullptr && v->producer() != nullptr && !v->constant()) needed_[v->producer()->id()] = true;
    }
  }

  code::function translate(const ir::graph& g) {
    code::function function{.parameters = ids_of(g.inputs())};
    for (const ir::node& n : g.nodes()) {
      if (needed_[n.id()]) function.steps.push_back(translate(n));
    }
    function.results = ids_of(g.outputs());
    return function;
  }

  code::step translate(const ir::node& n) {
    const op_descriptor& op = n.op();
    if (op.compute == nullptr) throw error{{}, to_string(n), why_no_kernel(op)};
    code::step step{.op = &op, .attributes = n.attributes, .inputs = ids_of(n.inputs())};
    step.name = n.name.empty() ? n.output().name : n.name;
    for (const auto& inner : n.bodies()) {
      code::function translated = translate(*inner);
      step.bodies.push_back(static_cast<std::uint32_t>(listing_.bodies.size()));
      listing_.bodies.push_back(std::move(translated));
    }
    for (std::size_t i = 0; i < n.output_count(); ++i) step.outputs.push_back(id_of(n.output(i)));
    return step;
  }

  std::vector<code::value_id> ids_of(std::span<ir::value* const> values) {
    std::vector<code::value_id> ids;
    ids.reserve(values.size());
    for (const ir::value* v : values) ids.push_back(v != nullptr ? id_of(*v) : code::no_value);
    return ids;
  }

  code::value_id id_of(const ir::value& v) {
    code::value_id& id = ids_[v.id()];
    if (id != code::no_value) return id;
    id = static_cast<code::value_id>(listing_.values.size());
    listing_.values.push_back(
        {.type = v.info.type, .shape = v.info.shape, .constant = v.constant(), .name = v.name});
    return id;
  }

  code::listing listing_;
  std::vector<code::value_id> ids_;  ///< By the id of a value in the graph.
  std::vector<bool> needed_;         ///< By the id of a node.
};

}  // namespace detail

/// The nodes that the outputs need, as steps on one stream, each value in memory of its own. The model's
/// shapes must have been inferred.
inline code::listing translate(const model& m) { return detail::translator{m}.take(); }

}  // namespace graft::lower
