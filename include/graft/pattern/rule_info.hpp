#pragma once

#include <graft/ir/graph.hpp>
#include <graft/pattern/detail/outline.hpp>

#include <any>
#include <span>
#include <string_view>

namespace graft::pattern {

namespace detail {
template <class>
class basic_search;
using search = basic_search<void>;

/// A pattern's matcher. It takes one way through the pattern, and the search calls it again for the next.
using match_function = bool (*)(search&, ir::node&);
}  // namespace detail

/// A rule's type as constant data.
struct rule_info {
  std::string_view name;
  bool approximate = false;
  bool opt_in = false;
  bool last = false;
  bool finite_inputs = false;
  double tolerance = 0;              ///< How far a result may move, beyond rounding.
  std::string_view assumption = {};  ///< What has to be true of a model for the rule to be right.
  bool whole_graph = false;          ///< A `graph_rule`, which has a `sweep` and no pattern.
  const detail::outline* pattern = nullptr;
  const detail::outline* replacement = nullptr;
  std::span<const detail::outline* const> guards = {};
  std::span<const detail::outline* const> examples = {};
  detail::match_function match = nullptr;
  std::size_t (*sweep)(ir::graph&, const std::any& settings) = nullptr;
};

/// A set of rules with its type erased.
struct rule_table {
  std::span<const rule_info* const> rules = {};

  [[nodiscard]] constexpr bool has(std::string_view name) const {
    for (const rule_info* rule : rules) {
      if (rule->name == name) return true;
    }
    return false;
  }
};

}  // namespace graft::pattern
