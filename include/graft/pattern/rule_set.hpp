#pragma once

#include <graft/pattern/detail/set_checks.hpp>
#include <graft/pattern/rule.hpp>

#include <boost/hana/basic_tuple.hpp>

#include <array>

namespace graft::pattern {

/// Rules in order of priority. Make one with `rules`.
template <class... Rules>
struct rule_set {
  static constexpr boost::hana::basic_tuple<Rules...> members{};
  static constexpr std::array<const rule_info*, sizeof...(Rules)> infos{&detail::info_of<Rules>...};

  constexpr operator rule_table() const { return {infos}; }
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

/// Only now is it certain that the rule has no guard.
template <fixed_string Name, class Action, rule_flags Flags, class Guards, class Examples>
constexpr auto as_set(rule_type<Name, Action, Flags, Guards, Examples> one) {
  if constexpr (has_wrong_algebra(info_of<decltype(one)>)) report<Name, fault::wrong_algebra>();
  return rule_set<decltype(one)>{};
}

template <class Rule>
inline constexpr rule_summary summary_of = summarize(info_of<Rule>);

/// A constant for each rule, since compilers limit the steps that one constant may take.
template <class... Rules>
struct set_inspection {
  static constexpr std::array<rule_summary, sizeof...(Rules)> all{summary_of<Rules>...};
  template <std::size_t I>
  static constexpr finding at = fault_with_earlier(all.data(), all.data() + I);

  template <std::size_t... I>
  static constexpr finding first(std::index_sequence<I...> /*places*/) {
    return first_of({at<I>...});
  }
};

template <class... Rules>
constexpr rule_set<Rules...> checked_set(rule_set<Rules...> /*set*/) {
  constexpr finding found = set_inspection<Rules...>::first(std::index_sequence_for<Rules...>{});
  if constexpr (static_cast<bool>(found)) report<spelled<found.where()>, found.what>();
  return {};
}

template <class... Sets>
constexpr auto join(Sets... sets) {
  return (rule_set<>{} + ... + sets);
}

}  // namespace detail

/// Joins rules and sets of rules into one flat set. Wrong algebra, rules that undo each other and a rule that
/// could never fire fail to compile, here.
template <class... Parts>
constexpr auto rules(Parts... parts) {
  return detail::checked_set(detail::join(detail::as_set(parts)...));
}

}  // namespace graft::pattern
