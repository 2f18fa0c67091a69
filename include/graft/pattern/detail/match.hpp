#pragma once

#include <graft/pattern/detail/match_state.hpp>
#include <graft/pattern/terms.hpp>

#include <array>

/// One matcher for each type of term, so that a pattern's control flow is fixed when it is compiled.
namespace graft::pattern::detail {

/// Captures and literals. Attribute settings never get here: their operation matches them.
template <class Term>
struct matcher {
  static bool match(match_state& state, ir::value* v, continuation next) {
    if constexpr (Term::form.is_capture()) {
      return state.capture(Term::form, v, next);
    } else {
      return state.literal(Term::form, v) && next();
    }
  }
};

template <class Term>
inline constexpr operand_matcher matcher_of = [] {
  if constexpr (Term::form.is_operand()) {
    return operand_matcher{&Term::form, &matcher<Term>::match};
  } else {
    return operand_matcher{&Term::form, nullptr};
  }
}();

template <class... Terms>
inline constexpr std::array<operand_matcher, sizeof...(Terms)> matchers_of{matcher_of<Terms>...};

template <class Op, class... Parts>
struct matcher<operation<Op, Parts...>> {
  static bool match(match_state& state, ir::value* v, continuation next) {
    return match_output(state, v, 0, next);
  }

  static bool match_output(match_state& state, ir::value* v, std::size_t index, continuation next) {
    return state.operation(operation<Op, Parts...>::form, matchers_of<Parts...>, v, index, next);
  }
};

template <std::size_t Index, class Operation>
struct matcher<output_of<Index, Operation>> {
  static bool match(match_state& state, ir::value* v, continuation next) {
    return matcher<Operation>::match_output(state, v, Index, next);
  }
};

template <class Capture, class Term>
struct matcher<compound<term_kind::named, Capture, Term>> {
  static bool match(match_state& state, ir::value* v, continuation next) {
    return state.capture(Capture::form, v, [&] { return matcher<Term>::match(state, v, next); });
  }
};

template <class... Alternatives>
struct matcher<compound<term_kind::either, Alternatives...>> {
  static bool match(match_state& state, ir::value* v, continuation next) {
    return (matcher<Alternatives>::match(state, v, next) || ...);
  }
};

template <class Op, class First, class... Rest>
struct matcher<compound<term_kind::maybe, operation<Op, First, Rest...>>>
    : matcher<compound<term_kind::either, operation<Op, First, Rest...>, First>> {};

template <class Term>
struct matcher<compound<term_kind::optional, Term>> {
  static bool match(match_state& state, ir::value* v, continuation next) {
    if (v != nullptr) return matcher<Term>::match(state, v, next);
    const outline& whole = Term::form.kind == term_kind::named ? Term::form.child(0) : Term::form;
    return whole.is_capture() ? state.omission(whole, next) : next();
  }
};

template <class Term>
struct matcher<compound<term_kind::shared, Term>> {
  static bool match(match_state& state, ir::value* v, continuation next) {
    return state.shared(matcher_of<Term>, v, next);
  }
};

template <class Pattern>
inline constexpr auto root_matchers = matchers_of<Pattern>;
template <class... Roots>
inline constexpr auto root_matchers<compound<term_kind::outputs, Roots...>> = matchers_of<Roots...>;

template <class Pattern>
bool match_pattern(match_state& state, ir::node& n, continuation next) {
  if constexpr (Pattern::form.kind == term_kind::node) {
    return state.whole_node(Pattern::form, n, next);
  } else {
    return state.roots(root_matchers<Pattern>, n, next);
  }
}

}  // namespace graft::pattern::detail
