#pragma once

#include <graft/pattern/rule.hpp>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

namespace graft::pattern {
namespace detail {

/// A rule that may start at an operator. The id 0 stands for every operator.
struct root_entry {
  std::uint64_t op = 0;
  std::size_t rule = 0;
};

/// Calls `visit` with the id of each operator at which a pattern can start.
template <class Visit>
constexpr void for_each_root(const outline& pattern, const Visit& visit) {
  if (pattern.kind == term_kind::operation || pattern.kind == term_kind::node) return visit(pattern.op_id);
  if (pattern.kind == term_kind::named) return for_each_root(pattern.child(1), visit);
  if (pattern.kind == term_kind::maybe) for_each_root(pattern.child().first_operand(), visit);
  for (std::size_t i = 0; i < pattern.children.size() && (i == 0 || pattern.kind == term_kind::either); ++i)
    for_each_root(pattern.child(i), visit);
}

/// Writes the entries to `table`, sorted by operator and then in the rules' own order, and returns their
/// number. An empty `table` gives an upper bound on that.
constexpr std::size_t index_roots(std::span<const rule_info* const> rules, std::span<root_entry> table) {
  std::size_t size = 0;
  for (std::size_t rule = 0; rule < rules.size(); ++rule) {
    if (rules[rule]->whole_graph) continue;
    const std::size_t first = size;
    for_each_root(*rules[rule]->pattern, [&](std::uint64_t op) {
      if (table.empty()) return static_cast<void>(++size);
      for (std::size_t i = 0; size > first && i < size; ++i) {
        if (table[i].op == op && table[i].rule == rule) return;
      }
      std::size_t place = size++;
      for (; place > 0 && table[place - 1].op > op; --place) table[place] = table[place - 1];
      table[place] = {op, rule};
    });
  }
  return size;
}

constexpr culprit repeated_name(std::initializer_list<std::string_view> names) {
  for (const std::string_view* name = names.begin(); name != names.end(); ++name) {
    for (const std::string_view* earlier = names.begin(); earlier != name; ++earlier) {
      if (*name == *earlier) return *name;
    }
  }
  return {};
}

template <fixed_string Culprit, bool IsRepeated>
constexpr void report_repeated() {
  static_assert(!IsRepeated,
                "two rules have the same name: rename one, since users switch rules on and off by name");
}

template <class... Rules>
struct rule_index {
  static constexpr std::array<const rule_info*, sizeof...(Rules)> infos{&info_of<Rules>...};

  struct roots {
    std::array<root_entry, index_roots(infos, {}) + 1> entries{};
    std::size_t size = index_roots(infos, entries);
  };
  static constexpr roots by_root{};
};

}  // namespace detail

/// A set of rules with its type erased, and its table from root operator to rules.
struct rule_table {
  std::span<const rule_info* const> rules = {};
  std::span<const detail::root_entry> by_root = {};
};

/// Rules in order of priority. Make one with `rules`.
template <class... Rules>
struct rule_set {
  static constexpr boost::hana::basic_tuple<Rules...> members{};

  constexpr operator rule_table() const {
    using index = detail::rule_index<Rules...>;
    return {index::infos, std::span{index::by_root.entries}.first(index::by_root.size)};
  }
};

namespace detail {

template <class... Rules, class... More>
constexpr rule_set<Rules..., More...> operator+(rule_set<Rules...> /*set*/, rule_set<More...> /*more*/) {
  return {};
}

template <class... Rules>
constexpr rule_set<Rules...> as_set(rule_set<Rules...> set) {
  return set;
}
template <fixed_string Name, class Action, rule_flags Flags, class Guards, class Examples>
constexpr rule_set<rule_type<Name, Action, Flags, Guards, Examples>> as_set(
    rule_type<Name, Action, Flags, Guards, Examples> /*rule*/) {
  return {};
}

template <class... Rules>
constexpr rule_set<Rules...> with_distinct_names(rule_set<Rules...> /*set*/) {
  constexpr culprit name = repeated_name({Rules::name...});
  if constexpr (name.found) report_repeated<spelled<name>, name.found>();
  return {};
}

template <class... Sets>
constexpr auto join(Sets... sets) {
  return (rule_set<>{} + ... + sets);
}

}  // namespace detail

/// Joins rules and sets of rules into one flat set.
template <class... Parts>
constexpr auto rules(Parts... parts) {
  return detail::with_distinct_names(detail::join(detail::as_set(parts)...));
}

}  // namespace graft::pattern
