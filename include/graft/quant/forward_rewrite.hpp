#pragma once

#include <graft/ir/graph.hpp>

#include <concepts>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

/// One walk from the inputs to the outputs, in which a rule may leave work on its result *pending*. The rule
/// of the next node can take that work over. Whatever no rule takes is *realized* by the pass.
namespace graft::quant {

/// A pass that names its kind of pending work, and can realize it on a value.
template <class Pass>
concept forward_pass =
    requires(Pass& pass, ir::value& v, const typename Pass::pending& work) { pass.realize(v, work); };

/// What a rule sees of one node.
template <class Pass>
class forward_step {
 public:
  using pending = typename Pass::pending;
  using table = std::unordered_map<const ir::value*, pending>;

  forward_step(Pass& pass, ir::node& n, table& open) : pass_{&pass}, node_{&n}, open_{&open} {}

  [[nodiscard]] Pass& pass() const { return *pass_; }
  [[nodiscard]] ir::node& node() const { return *node_; }

  [[nodiscard]] bool is_pending(std::size_t input) const { return open_->contains(node_->input(input)); }

  /// Makes the work that is pending on an operand, if any, the rule's own.
  std::optional<pending> take(std::size_t input) const {
    auto entry = open_->extract(node_->input(input));
    return entry ? std::optional{std::move(entry.mapped())} : std::nullopt;
  }

 private:
  Pass* pass_;
  ir::node* node_;
  table* open_;
};

namespace detail {

template <class... Ops>
constexpr bool lists(ops::family<Ops...> /*operators*/, std::uint64_t id) {
  return ((id_of<Ops> == id) || ...);
}

template <class... Rules, class... Ops>
constexpr bool have_one_rule_each(ops::family<Ops...> /*operators*/) {
  constexpr auto claims = [](std::uint64_t id) {
    return (int{lists(typename Rules::operators{}, id)} + ...);
  };
  return ((claims(id_of<Ops>) == 1) && ...);
}

template <class... Rules, class Pass>
void walk_forward(ir::graph& g, Pass& pass) {
  std::vector<ir::node*> nodes;
  for (ir::node& n : g.nodes()) nodes.push_back(&n);
  typename forward_step<Pass>::table open;
  for (ir::node* n : nodes) {
    const forward_step<Pass> step{pass, *n, open};
    std::optional<typename Pass::pending> result;
    static_cast<void>(
        ((lists(typename Rules::operators{}, n->op().id) && (result = Rules::apply(step), true)) || ...));
    for (std::size_t i = 0; i < n->inputs().size(); ++i) {
      if (const auto left = step.take(i)) pass.realize(*n->input(i), *left);
    }
    if (!result) continue;
    ir::value& made = n->output();
    if (made.uses().size() == 1 && !made.is_output() && &made.uses()[0].user->owner() == &g) {
      open.emplace(&made, *std::move(result));
    } else {
      pass.realize(made, *result);
    }
  }
}

}  // namespace detail

/// A rule names its operators, and returns the work that it leaves pending on the node's first result:
///
///     struct pass_through {
///       using operators = ops::family<ops::relu, ops::clip>;
///       static std::optional<my_pass::pending> apply(forward_step<my_pass> step) { return step.take(0); }
///     };
template <class Rule, class Pass>
concept forward_rule = requires(forward_step<Pass> step) {
  detail::lists(typename Rule::operators{}, 0);
  { Rule::apply(step) } -> std::same_as<std::optional<typename Pass::pending>>;
};

/// Visits the nodes that `g` has now, in order. Work stays pending only for a sole reader in `g` itself, so
/// it is realized once, and before a second reader, a subgraph or the caller can see the value.
template <class... Rules, forward_pass Pass>
void forward_rewrite(ir::graph& g, Pass& pass) {
  constexpr bool well_formed = (forward_rule<Rules, Pass> && ...);
  static_assert(
      well_formed,
      "a forward rule needs `using operators = ops::family<...>` and `static std::optional<pending> "
      "apply(forward_step<Pass>)`");
  if constexpr (well_formed) {  // Or else that error would bring others.
    static_assert((detail::have_one_rule_each<Rules...>(typename Rules::operators{}) && ...),
                  "two forward rules name the same operator: merge them");
    detail::walk_forward<Rules...>(g, pass);
  }
}

}  // namespace graft::quant
