#pragma once

#include <graft/pattern/apply.hpp>
#include <graft/pattern/detail/matchers.hpp>
#include <graft/pattern/detail/rule_checks.hpp>
#include <graft/pattern/rule_info.hpp>
#include <graft/pattern/terms.hpp>

#include <any>
#include <span>
#include <string_view>
#include <type_traits>

namespace graft::pattern {

namespace detail {

struct rule_flags {
  bool approximate = false;
  bool opt_in = false;
  bool last = false;
  bool finite_inputs = false;
  number tolerance = 0;

  template <class T>
  [[nodiscard]] constexpr rule_flags with(T rule_flags::*flag, T setting) const {
    rule_flags changed = *this;
    changed.*flag = setting;
    return changed;
  }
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
                                  .match = matcher_of<Pattern>()};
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
  using pattern = compound<term_kind::outputs>;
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
    info.finite_inputs = Flags.finite_inputs;
    info.tolerance = Flags.tolerance.value();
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
    constexpr finding found = fault_in_guard(name, Action::pattern::form, guard::form);
    if constexpr (static_cast<bool>(found)) report<spelled<found.where()>, found.what>();
    return rule_type<Name, Action, Flags, term_list<Guards..., guard>, term_list<Examples...>>{};
  }

  /// The same, for a lambda without captures.
  template <class Predicate, term... Arguments>
    requires(!term<Predicate>)
  [[nodiscard]] constexpr auto when(Predicate /*lambda*/, Arguments... arguments) const {
    if constexpr (is_stateless<Predicate>) {
      return when<Predicate{}>(arguments...);
    } else {
      report_state<Predicate>();
      return rule_type<Name, Action, Flags, term_list<Guards..., broken>, term_list<Examples...>>{};
    }
  }

  /// Admits rounding differences, and nothing more. The rule then leaves 16-bit floats alone, where those
  /// show.
  [[nodiscard]] constexpr auto approximate() const {
    return flagged<Flags.with(&rule_flags::approximate, true)>();
  }

  /// Approximate, and each result may move by `Tolerance` times one plus its magnitude.
  template <number Tolerance>
  [[nodiscard]] constexpr auto within() const {
    return flagged<Flags.with(&rule_flags::tolerance, Tolerance)>().approximate();
  }

  /// Approximate, and right only where no operand is NaN or infinite.
  [[nodiscard]] constexpr auto for_finite_inputs() const {
    return flagged<Flags.with(&rule_flags::finite_inputs, true)>().approximate();
  }

  /// Fires only if the user switches it on by name.
  [[nodiscard]] constexpr auto opt_in() const { return flagged<Flags.with(&rule_flags::opt_in, true)>(); }

  /// Opt-in, because only the user can know that the assumption holds. `check` tries just the examples.
  template <fixed_string Assumption>
  [[nodiscard]] constexpr auto assuming() const {
    return rule_type<Name, assumed<Action, Assumption>, Flags, term_list<Guards...>, term_list<Examples...>>{}
        .opt_in();
  }

  /// Waits until the other rules are done, because it would break up what they look for.
  [[nodiscard]] constexpr auto last() const { return flagged<Flags.with(&rule_flags::last, true)>(); }

  /// Shows `check` a case that chance would not find, as `capture = term` for some of the captures.
  /// A first term that is not of that form is built instead of the pattern.
  template <term... Terms>
  [[nodiscard]] constexpr auto example(Terms... /*terms*/) const {
    using shown = compound<term_kind::example, Terms...>;
    constexpr finding found = fault_in_example(Action::pattern::form, shown::form);
    if constexpr (static_cast<bool>(found)) report<spelled<found.where()>, found.what>();
    return rule_type<Name, Action, Flags, term_list<Guards...>, term_list<Examples..., shown>>{};
  }

 private:
  template <rule_flags Changed>
  static constexpr rule_type<Name, Action, Changed, term_list<Guards...>, term_list<Examples...>> flagged() {
    return {};
  }
};

template <class Rule>
inline constexpr rule_info info_of = Rule::describe();

/// A variable, so that each rule of a set gets the compiler's whole allowance of steps.
template <fixed_string Name, class Pattern, class Replacement>
inline constexpr finding fault_of_rule = fault_in_rule(Name.view(), Pattern::form, Replacement::form);

}  // namespace detail

/// Rewrites what `Pattern` matches to `Replacement`. A mistake in either fails to compile, here.
template <fixed_string Name, term Pattern, detail::part_or_number Result>
constexpr auto rule(Pattern /*pattern*/, Result /*replacement*/) {
  using Replacement = typename detail::as_term<Result>::type;
  constexpr detail::finding found = detail::fault_of_rule<Name, Pattern, Replacement>;
  if constexpr (static_cast<bool>(found)) {
    detail::report<detail::spelled<found.where()>, found.what>();
    return detail::rule_type<Name, detail::rewriting<detail::broken, detail::broken>>{};
  } else {
    return detail::rule_type<Name, detail::rewriting<Pattern, Replacement>>{};
  }
}

/// A rule that no pattern can say, because it compares all of a graph's nodes or constants. `Sweep` is called
/// on each graph and returns the number of changes. It edits the graph itself, without the driver's checks.
/// After the graph it may take `const Settings&`, which is `rewrite_options::settings`.
template <fixed_string Name, auto Sweep>
inline constexpr detail::rule_type<Name, detail::sweeping<Sweep>> graph_rule{};

}  // namespace graft::pattern
