#pragma once

#include <graft/ir/graph.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/ops/movement.hpp>
#include <graft/pattern/detail/search.hpp>
#include <graft/weights/rule.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace graft::weights {

/// A node's use of a stored tensor as a weight.
struct reading {
  const weight_rule* rule;
  ir::node* reader;
  /// Of the tensor as it is stored, before any Transposes. None for a vector.
  std::optional<std::size_t> axis;
};

/// An initializer, or the default of an input.
struct stored_tensor {
  ir::value* value;
  std::vector<reading> readings = {};  ///< Empty unless a rule says that it is a weight.

  [[nodiscard]] const tensor& contents() const {
    return value->is_input() ? value->declared->default_value : value->constant();
  }

  /// The reading whose axis gets the scales. A lookup goes first, as it is cheap only along its own axis.
  [[nodiscard]] const reading& leading() const {
    const auto lookup =
        std::find_if(readings.begin(), readings.end(), [](const reading& r) { return r.rule->is_lookup; });
    return lookup != readings.end() ? *lookup : readings.front();
  }
};

namespace detail {

/// For each axis of a valid Transpose's result, the axis of its input.
inline ints permutation_of(const ir::node& transpose) {
  return ops::transpose::order(transpose.attribute<ops::transpose, "perm">(),
                               transpose.input(0)->info.rank().value_or(0));
}

template <class Lazy>
class surveyor {
 public:
  std::vector<stored_tensor> run(ir::graph& main, std::span<const weight_rule> rules) {
    places_.assign(main.value_id_limit(), nowhere);
    ir::for_each_written_graph(main, [&](ir::graph& g) {
      for (ir::value& source : g.sources()) {
        if (!stored_tensor{&source}.contents()) continue;
        places_[source.id()] = found_.size();
        found_.push_back({&source});
      }
      for (ir::node& n : g.nodes()) {
        for (const weight_rule& rule : rules) {
          if (rule.root == n.op().id)
            search_.find({.name = rule.name, .match = rule.match}, n, [&] { return note(rule); });
        }
      }
    });
    return std::move(found_);
  }

 private:
  static constexpr std::size_t nowhere = SIZE_MAX;

  bool note(const weight_rule& rule) {
    const pattern::detail::match& match = search_.found();
    const ir::value* marked = match.find(weight.form).value;
    const std::optional<extents> shape = marked != nullptr ? marked->info.fixed_shape() : std::nullopt;
    if (!shape || (rule.accepts != nullptr && !rule.accepts(*shape))) return false;
    const auto reader = std::find_if(match.nodes.rbegin(), match.nodes.rend(), [&](const auto& matched) {
      return std::count(matched.node->inputs().begin(), matched.node->inputs().end(), marked) > 0;
    });

    std::optional<std::size_t> axis;
    if (shape->size() > 1) axis = normalize_axis(rule.axis, shape->size());
    const ir::value* source = marked;
    while (source->producer() != nullptr && source->producer()->is<ops::transpose>()) {
      if (!source->producer()->input(0)->info.shape) return false;
      if (axis) axis = to_size(permutation_of(*source->producer())[*axis]);
      source = source->producer()->input(0);
    }
    if (places_[source->id()] == nowhere) return false;
    found_[places_[source->id()]].readings.push_back({&rule, reader->node, axis});
    return true;
  }

  pattern::detail::basic_search<Lazy> search_;
  std::vector<stored_tensor> found_;
  std::vector<std::size_t> places_;  ///< In `found_`, by value id.
};

}  // namespace detail

/// Every tensor that a graph and its subgraphs store, with the nodes that read it as a weight, in the order
/// of the nodes and then of the rules. Shapes must have been inferred. The result points into `rules`.
template <class Lazy = void>
std::vector<stored_tensor> survey(ir::graph& main, std::span<const weight_rule> rules) {
  return detail::surveyor<Lazy>{}.run(main, rules);
}

#ifdef GRAFT_COMPILED
extern template std::vector<stored_tensor> survey<>(ir::graph&, std::span<const weight_rule>);
#endif

}  // namespace graft::weights
