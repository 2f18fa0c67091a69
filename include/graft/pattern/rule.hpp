#pragma once

#include <graft/pattern/apply.hpp>
#include <graft/pattern/detail/match.hpp>
#include <graft/pattern/detail/rule_checks.hpp>
#include <graft/pattern/terms.hpp>

#include <any>
#include <span>
#include <string_view>
#include <type_traits>

namespace graft::pattern {

/// A rule's type as constant data.
struct rule_info {
  std::string_view name;
  bool approximate = false;
  bool opt_in = false;
  bool last = false;
  std::string_view assumption = {};  ///< What has to be true of a model for the rule to be right.
  bool whole_graph = false;          ///< A `graph_rule`, which has a `sweep` and no pattern.
  const detail::outline* pattern = nullptr;
  const detail::outline* replacement = nullptr;
  std::span<const detail::outline* const> guards = {};
  std::span<const detail::outline* const> examples = {};
  bool (*match)(detail::match_state&, ir::node&, detail::continuation) = nullptr;
  std::size_t (*sweep)(ir::graph&, const std::any& settings) = nullptr;
};

namespace detail {

struct rule_flags {
  bool approximate = false;
  bool opt_in = false;
  bool last = false;
};

/// An action that is right only under a condition which nothing in the graph can show.
template <class Action, fixed_string Assumption>
struct assumed : Action {
  static constexpr rule_info info = [] {
    rule_info amended = Action::info;
    amended.assumption = Assumption.view();
    return amended;
  }();
};

template <class Pattern, class Replacement>
struct rewriting {
  using pattern = Pattern;
  static constexpr rule_info info{.name = {},
                                  .pattern = &Pattern::form,
                                  .replacement = &Replacement::form,
                                  .match = &match_pattern<Pattern>};
};

inline std::size_t sweep_with(std::size_t (*sweep)(ir::graph&), ir::graph& g, const std::any& /*settings*/) {
  return sweep(g);
}

template <class Settings>
std::size_t sweep_with(std::size_t (*sweep)(ir::graph&, const Settings&), ir::graph& g,
                       const std::any& settings) {
  const auto* given = std::any_cast<Settings>(&settings);
  return sweep(g, given != nullptr ? *given : Settings{});
}

template <auto Function>
struct sweeping {
  static std::size_t sweep(ir::graph& g, const std::any& settings) {
    return sweep_with(Function, g, settings);
  }
  static constexpr rule_info info{.name = {}, .whole_graph = true, .sweep = &sweep};
};

template <class... Terms>
struct term_list {};

template <fixed_string Name, class Action, rule_flags Flags = rule_flags{}, class Guards = term_list<>,
          class Examples = term_list<>>
struct rule_type;

template <fixed_string Name, class Action, rule_flags Flags, class... Guards, class... Examples>
struct rule_type<Name, Action, Flags, term_list<Guards...>, term_list<Examples...>> {
  static constexpr std::string_view name = Name.view();

  static constexpr rule_info describe() {
    rule_info info = Action::info;
    info.name = name;
    info.approximate = Flags.approximate;
    info.opt_in = Flags.opt_in;
    info.last = Flags.last;
    info.guards = forms<Guards...>;
    info.examples = forms<Examples...>;
    return info;
  }

  /// Fires only if `Predicate`, called as by `apply`, returns true.
  template <auto Predicate, term... Arguments>
  [[nodiscard]] constexpr auto when(Arguments... /*arguments*/) const {
    using guard = decltype(checked_call<Predicate, Arguments...>());
    static_assert(guard::form.kind == term_kind::broken || guard::form.result_kind == attribute_kind::integer,
                  "a guard decides yes or no: return bool from it");
    constexpr finding found = fault_in_reader(Action::pattern::form, guard::form, fault::unbound_in_guard);
    if constexpr (found.what != fault::none) report<spelled<found.where>, found.what>();
    return rule_type<Name, Action, Flags, term_list<Guards..., guard>, term_list<Examples...>>{};
  }

  /// Admits rounding differences, and nothing more. The rule then leaves 16-bit floats alone, where those
  /// show.
  [[nodiscard]] constexpr auto approximate() const {
    return flagged<rule_flags{true, Flags.opt_in, Flags.last}>();
  }

  /// Fires only if the user switches it on by name.
  [[nodiscard]] constexpr auto opt_in() const {
    return flagged<rule_flags{Flags.approximate, true, Flags.last}>();
  }

  /// Opt-in, because only the user can know that the assumption holds. `check` tries just the examples.
  template <fixed_string Assumption>
  [[nodiscard]] constexpr auto assuming() const {
    return rule_type<Name, assumed<Action, Assumption>, Flags, term_list<Guards...>, term_list<Examples...>>{}
        .opt_in();
  }

  /// Waits until the other rules are done, because it would break up what they look for.
  [[nodiscard]] constexpr auto last() const {
    return flagged<rule_flags{Flags.approximate, Flags.opt_in, true}>();
  }

  /// Shows `check` a case that chance would not find, as `capture = term` for some of the captures.
  /// A first term that is not of that form is built instead of the pattern.
  template <term... Terms>
  [[nodiscard]] constexpr auto example(Terms... /*terms*/) const {
    return rule_type<Name, Action, Flags, term_list<Guards...>,
                     term_list<Examples..., compound<term_kind::example, Terms...>>>{};
  }

 private:
  template <rule_flags Changed>
  static constexpr rule_type<Name, Action, Changed, term_list<Guards...>, term_list<Examples...>> flagged() {
    return {};
  }
};

template <class Rule>
inline constexpr rule_info info_of = Rule::describe();

}  // namespace detail

/// Rewrites what `Pattern` matches to `Replacement`. A mistake in either fails to compile, here.
template <fixed_string Name, term Pattern, term Replacement>
constexpr detail::rule_type<Name, detail::rewriting<Pattern, Replacement>> rule(Pattern /*pattern*/,
                                                                                Replacement /*replacement*/) {
  constexpr detail::finding found = detail::fault_in_rule(Name.view(), Pattern::form, Replacement::form);
  if constexpr (found.what != detail::fault::none) detail::report<detail::spelled<found.where>, found.what>();
  return {};
}

/// A rule that no pattern can say, because it compares all of a graph's nodes or constants. `Sweep` is called
/// on each graph and returns the number of changes. It edits the graph itself, without the driver's checks.
/// After the graph it may take `const Settings&`, which is `rewrite_options::settings`.
template <fixed_string Name, auto Sweep>
inline constexpr detail::rule_type<Name, detail::sweeping<Sweep>> graph_rule{};

}  // namespace graft::pattern
