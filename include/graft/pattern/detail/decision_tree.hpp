#pragma once

#include <graft/ir/graph.hpp>
#include <graft/pattern/detail/routes.hpp>
#include <graft/pattern/rule_info.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <deque>
#include <span>
#include <tuple>
#include <vector>

namespace graft::pattern::detail {

/// Narrows all the rules of a run to the few that may match at a node. Each branch asks what makes one value
/// near the node, once for all rules, so the time at a node hardly grows with their number.
class decision_tree {
 public:
  /// A null rule is left out. A full tree can be exponential in the rules, so it grows level by level until
  /// it has `most_branches`, which should be in proportion to the graph. At 0 it asks only for the node's
  /// operator.
  decision_tree(std::span<const rule_info* const> rules, std::size_t most_branches) {
    std::vector<std::vector<route>> routes(rules.size());
    bud first;
    for (std::size_t i = 0; i < rules.size(); ++i) {
      if (rules[i] != nullptr && !rules[i]->whole_graph)
        routes[i] = route_finder::routes_of(*rules[i]->pattern);
      for (const route& tests : routes[i]) first.open.push_back({i, &tests});
    }
    std::deque<bud> buds;
    std::size_t made = 0;
    edges_.emplace_back();
    for (buds.push_back(std::move(first)); !buds.empty(); buds.pop_front()) {
      const bud& next = buds.front();
      const bool may_grow = next.asked.empty() || (made++ < most_branches && next.asked.size() < deepest);
      const position question = may_grow ? commonest_question(next) : 0;
      const branch grown = question != 0 ? fork(next, question, buds) : leaf(next);
      for (const std::size_t place : next.places) edges_[place].target = grown;
    }
  }

  /// The places of those rules, in their order.
  [[nodiscard]] std::span<const std::size_t> candidates(const ir::node& n) const {
    const branch* at = &edges_[0].target;
    if (!at->is_leaf()) at = follow(*at, n.op().id);
    if (!at->is_leaf()) at = descend(at, n);
    return {rules_.data() + at->first, at->size};
  }

 private:
  static constexpr std::uint8_t deepest = 24;

  /// A leaf has `size` of `rules_`, from `first` on. Any other branch has a hash table in `edges_` without
  /// collisions, and after it the edge for all other makers.
  struct branch {
    static constexpr unsigned no_operand = 4;

    std::uint32_t first = 0;
    std::uint16_t size = 0;
    std::uint8_t shift = 0;
    std::uint8_t reader : 5 = 0;  ///< The depth in the tree at which the reader of the value was asked for.
    std::uint8_t operand : 3 = no_operand;

    [[nodiscard]] bool is_leaf() const { return operand == no_operand; }
    [[nodiscard]] std::size_t place_of(std::uint64_t maker) const {
      return first + ((maker >> shift) & (size - 1U));
    }
  };

  struct edge {
    std::uint64_t maker = no_maker;
    branch target = {};
  };

  struct open_route {
    std::size_t rule;
    const route* tests;
  };

  /// A branch that is yet to be made: the positions asked for on the way, and the routes that are still
  /// possible.
  struct bud {
    std::vector<std::size_t> places = {0};  ///< Of the edges that lead to it.
    std::vector<position> asked = {};
    std::vector<open_route> open = {};
  };

  [[nodiscard]] const branch* follow(const branch& at, std::uint64_t maker) const {
    const edge& likely = edges_[at.place_of(maker)];
    return likely.maker == maker ? &likely.target : &edges_[at.first + at.size].target;
  }

  [[gnu::noinline]] const branch* descend(const branch* at, const ir::node& root) const {
    std::array<const ir::node*, deepest>
        makers;  // NOLINT(*-member-init): a reader is asked for before its operands
    makers[0] = &root;
    for (std::size_t depth = 1; !at->is_leaf(); ++depth) {
      const ir::value* v = makers[at->reader]->input(at->operand);
      const bool is_constant = v != nullptr && v->constant();
      makers[depth] = v != nullptr && !is_constant ? v->producer() : nullptr;
      at = follow(*at, is_constant                ? a_constant
                       : makers[depth] != nullptr ? makers[depth]->op().id
                                                  : no_maker);
    }
    return at;
  }

  /// Tries the bits of the ids in turn, and then a larger table.
  static void separate(std::span<const std::uint64_t> makers, branch& table) {
    for (table.size = static_cast<std::uint16_t>(std::bit_ceil(makers.size()));; table.size *= 2) {
      for (table.shift = 0; table.shift < 48; ++table.shift) {
        std::vector<bool> is_taken(table.size);
        const auto takes = [&](std::uint64_t maker) {
          auto place = is_taken[table.place_of(maker) - table.first];
          return !place && (place = true);
        };
        if (std::ranges::all_of(makers, takes)) return;
      }
    }
  }

  /// The position that the most routes would ask for next, or 0.
  static position commonest_question(const bud& at) {
    std::vector<position> wanted;
    for (const open_route& one : at.open) {
      const auto next = std::ranges::find_if(
          *one.tests, [&](const maker_test& t) { return std::ranges::count(at.asked, t.at) == 0; });
      if (next != one.tests->end()) wanted.push_back(next->at);
    }
    position best = 0;
    for (std::size_t most = 0; wanted.size() > most;) {
      const position one = wanted[0];
      if (const std::size_t count = std::erase(wanted, one); count > most)
        std::tie(best, most) = std::pair{one, count};
    }
    return best;
  }

  branch leaf(const bud& at) {
    const std::size_t first = rules_.size();
    for (const open_route& one : at.open) {
      if (rules_.size() == first || rules_.back() != one.rule) rules_.push_back(one.rule);
    }
    return {static_cast<std::uint32_t>(first), static_cast<std::uint16_t>(rules_.size() - first)};
  }

  branch fork(const bud& at, position question, std::deque<bud>& buds) {
    std::vector<std::uint64_t> wanted;  // By each open route.
    std::vector<std::uint64_t> makers;
    for (const open_route& one : at.open) {
      const auto test = std::ranges::find(*one.tests, question, &maker_test::at);
      wanted.push_back(test != one.tests->end() ? test->maker : no_maker);
      if (wanted.back() != no_maker && std::ranges::count(makers, wanted.back()) == 0)
        makers.push_back(wanted.back());
    }
    branch made{.first = static_cast<std::uint32_t>(edges_.size())};
    made.reader = to_size(std::ranges::find(at.asked, question / 4) - at.asked.begin()) % 32;
    made.operand = question % 4;
    separate(makers, made);
    edges_.resize(edges_.size() + made.size + 1);
    for (const std::uint64_t maker : makers) edges_[made.place_of(maker)].maker = maker;
    makers.push_back(no_maker);
    for (const std::uint64_t maker : makers) {
      bud& next = buds.emplace_back(bud{{}, at.asked});
      next.asked.push_back(question);
      for (std::size_t place = made.first; place < edges_.size(); ++place) {
        if (edges_[place].maker == maker) next.places.push_back(place);
      }
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        if (wanted[i] == maker || wanted[i] == no_maker) next.open.push_back(at.open[i]);
      }
    }
    return made;
  }

  std::vector<edge> edges_;  ///< The first leads to the root.
  std::vector<std::size_t> rules_;
};

}  // namespace graft::pattern::detail
