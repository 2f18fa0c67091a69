#pragma once

#include <graft/pattern/detail/captures.hpp>
#include <graft/pattern/detail/search.hpp>
#include <graft/pattern/detail/term_types.hpp>

#include <array>
#include <cstdint>

/// One matcher for each type of term, so that a pattern's operators, arities and capture slots are fixed when
/// it is compiled. Each has two functions:
///
///     static bool may_fit(const ir::value* v);  // Looks at `v` alone, to rule out options.
///     template <context Here> static bool match(captures& bound, search& s, ir::value* v);
///
/// The decision tree turns most nodes away first, so matchers are kept small, which compiles faster.
namespace graft::pattern::detail {

struct context {
  bool is_shared = false;
  bool is_repeated = false;
};

template <class Op>
inline constexpr auto is_operator = [](const op_schema& op) { return op.id == id_of<Op>; };
template <trait Traits>
inline constexpr auto is_operator<having<Traits>> = [](const op_schema& op) { return op.is(Traits); };

/// Literals.
template <class Term>
struct matcher {
  static constexpr bool is_none = Term::form.kind == term_kind::none;

  static bool may_fit(const ir::value* v) { return is_none ? v == nullptr : v != nullptr && v->constant(); }

  template <context>
  static bool match(auto& /*bound*/, search& s, ir::value* v) {
    return is_none ? v == nullptr || s.miss(Term::form, v) : s.fits_literal(Term::form, v);
  }
};

template <type_set Types>
bool meets(list_literal<term_kind::of_type, Types> constraint, auto& /*bound*/, search& s,
           const ir::value& v) {
  return Types.contains(v.info.type) || s.miss(constraint.form, &v);
}

template <class... Axes>
bool meets(compound<term_kind::of_shape, Axes...> constraint, [[maybe_unused]] auto& bound, search& s,
           const ir::value& v) {
  [[maybe_unused]] const auto slot_of = [&]<class Axis>(Axis /*axis*/) -> extent_slot* {
    if constexpr (Axis::form.kind == term_kind::extent) return &bound.template at<Axis::form.id>();
    return nullptr;
  };
  return s.fits_shape(constraint.form, v, std::array<extent_slot*, sizeof...(Axes)>{slot_of(Axes{})...});
}

template <term_kind Kind, fixed_string Name, class... Constraints>
struct matcher<capture<Kind, Name, Constraints...>> {
  static constexpr const outline& form = capture<Kind, Name, Constraints...>::form;

  static bool may_fit(const ir::value* v) { return v != nullptr && (!form.is_constant() || v->constant()); }

  template <context, class Captures>
  static bool match(Captures& bound, search& s, ir::value* v) {
    auto& slot = bound.template at<form.id>();
    if constexpr (form.is_list()) {
      if (!(v != nullptr ? s.bind_entry(slot, Captures::template place<form.id>, form, v) : s.miss(form, v)))
        return false;
    } else {
      if (!s.bind(slot, form, v)) return false;
    }
    return (meets(Constraints{}, bound, s, *v) && ...);
  }
};

template <fixed_string Name, class... Ops>
struct matcher<node_capture<Name, Ops...>> {
  static constexpr const outline& form = node_capture<Name, Ops...>::form;

  static bool may_fit(const ir::value* v) {
    return v != nullptr && v->producer() != nullptr && v->index() == 0 &&
           (is_operator<Ops>(v->producer()->op()) || ...);
  }

  template <context Here>
  static bool match(auto& bound, search& s, ir::value* v) {
    if (!may_fit(v)) return s.miss(form, v);
    return s.enter(form, *v->producer(), Here.is_shared) &&
           s.bind(bound.template at<form.id>(), form, *v->producer(), true);
  }
};

/// The operands of a node, as the parts of an operation take them.
struct operand_cursor {
  ir::node& node;
  std::size_t parts_left;
  std::size_t swap = 0;  ///< 1 to take two operands the other way round.
  std::size_t next = 0;

  [[gnu::noinline]] ir::value* take() {
    --parts_left;
    return node.input(next++ ^ swap);
  }

  /// The last run has all that are left. An earlier one tries each length.
  std::span<ir::value* const> take_run(search& s) {
    const std::span<ir::value* const> left = node.inputs().subspan(std::min(next, node.inputs().size()));
    const std::size_t length = --parts_left == 0 ? left.size() : s.choose_below(left.size() + 1);
    next += length;
    return left.first(length);
  }
};

/// Matches one part of an operation of `Op`. `Mentioned` has a bit for each attribute that the others name.
template <context Here, class Op, std::uint64_t Mentioned, class Part>
bool match_part(auto& bound, search& s, operand_cursor& operands) {
  constexpr const outline& form = Part::form;
  if constexpr (form.kind == term_kind::other_attributes) {
    return s.bind_others(bound.template at<form.id>(), form, operands.node, Mentioned);
  } else if constexpr (form.kind == term_kind::setting) {
    constexpr std::size_t slot = schema_of<Op>.attribute_index(form.name);
    if constexpr (form.child().is_capture()) {
      return s.bind_attribute(bound.template at<form.child().id>(), form, operands.node, slot);
    } else {
      return s.fits_setting(form, operands.node, slot);
    }
  } else if constexpr (form.kind == term_kind::port) {
    constexpr std::size_t index = schema_of<Op>.input_index(form.name);
    return matcher<Part>::template match<Here>(bound, s, operands.node.input(index));
  } else if constexpr (form.kind == term_kind::each) {
    return matcher<Part>::template match_run<Here>(bound, s, operands.node, operands.take_run(s));
  } else if constexpr (form.is_list() && !Here.is_repeated) {
    return s.bind_run(bound.template at<form.id>(), form, operands.take_run(s));
  } else {
    return matcher<Part>::template match<Here>(bound, s, operands.take());
  }
}

constexpr std::uint64_t mentioned_slots(const outline& operation) {
  std::uint64_t mask = 0;
  for (const outline* part : operation.children) {
    if (part->kind == term_kind::setting)
      mask |= std::uint64_t{1} << operation.op->attribute_index(part->name);
  }
  return mask;
}

template <class First, class Second, class... Attributes>
std::size_t choose_order(search& s, const ir::node& n) {
  return s.choose_order(n, matcher<First>::may_fit, matcher<Second>::may_fit);
}

template <class Op, std::size_t Output = 0>
struct made_by {
  [[gnu::noinline]] static bool may_fit(const ir::value* v) {
    return v != nullptr && v->producer() != nullptr && is_operator<Op>(v->producer()->op()) &&
           v->index() == Output;
  }
};

template <class Op, class... Parts>
struct matcher<operation<Op, Parts...>> : made_by<Op> {
  static constexpr const outline& form = operation<Op, Parts...>::form;
  static constexpr std::size_t arity = form.operand_count();
  static constexpr bool may_commute = arity == 2 && form.child(0).is_operand() &&
                                      form.child(1).is_operand() && !form.has_part(term_kind::each) &&
                                      !form.has_part(term_kind::port) &&
                                      (form.op_id == 0 || form.op->is(trait::commutative));

  template <context Here, std::size_t Output = 0>
  [[gnu::noinline, gnu::cold]] static bool match(auto& bound, search& s, ir::value* v) {
    constexpr bool has_run = form.has_part(term_kind::each) || (!Here.is_repeated && form.has_run());
    if (!made_by<Op, Output>::may_fit(v)) return s.miss(form, v);
    operand_cursor operands{*v->producer(), arity};
    if constexpr (!has_run && !form.has_part(term_kind::port)) {
      if (operands.node.inputs().size() > arity) return s.miss(form, v);
    }
    if constexpr (may_commute && !has_run) {
      operands.swap = choose_order<Parts...>(s, operands.node);
      if (operands.swap == search::no_option) return false;
    }
    return (match_part<Here, Op, mentioned_slots(form), Parts>(bound, s, operands) && ...) &&
           (!has_run || operands.next >= operands.node.inputs().size()) &&
           s.enter(form, operands.node, Here.is_shared, operands.swap == 1);
  }
};

template <fixed_string Name, class Term>
struct matcher<keyword<term_kind::port, Name, Term>> : matcher<Term> {};

template <std::size_t Index, class Op, class... Parts>
struct matcher<output_of<Index, operation<Op, Parts...>>> : made_by<Op, Index> {
  template <context Here>
  static bool match(auto& bound, search& s, ir::value* v) {
    return matcher<operation<Op, Parts...>>::template match<Here, Index>(bound, s, v);
  }
};

template <class Capture, class Term>
struct matcher<compound<term_kind::named, Capture, Term>> {
  static bool may_fit(const ir::value* v) {
    return matcher<Capture>::may_fit(v) && matcher<Term>::may_fit(v);
  }

  template <context Here>
  static bool match(auto& bound, search& s, ir::value* v) {
    if (!matcher<Term>::template match<Here>(bound, s, v)) return false;
    if constexpr (Capture::form.kind == term_kind::node) {
      // Two nodes with equal operands need only be alike. With ports, the operands are not all known.
      constexpr bool has_to_be_same = contains(Term::form, term_kind::port);
      if (!matcher<Capture>::may_fit(v)) return s.miss(Capture::form, v);
      return s.bind(bound.template at<Capture::form.id>(), compound<term_kind::named, Capture, Term>::form,
                    *v->producer(), has_to_be_same);
    } else {
      return matcher<Capture>::template match<Here>(bound, s, v);
    }
  }
};

template <class... Alternatives>
struct matcher<compound<term_kind::either, Alternatives...>> {
  static bool may_fit(const ir::value* v) { return (matcher<Alternatives>::may_fit(v) || ...); }

  template <context Here>
  static bool match(auto& bound, search& s, ir::value* v) {
    std::uint64_t viable = 0;
    std::size_t i = 0;
    ((viable |= std::uint64_t{matcher<Alternatives>::may_fit(v)} << i++), ...);
    std::size_t before_chosen = s.choose(viable, sizeof...(Alternatives));
    return ((before_chosen-- == 0 && matcher<Alternatives>::template match<Here>(bound, s, v)) || ...);
  }
};

template <class Op, class First, class... Rest>
struct matcher<compound<term_kind::maybe, operation<Op, First, Rest...>>>
    : matcher<compound<term_kind::either, operation<Op, First, Rest...>, First>> {};

template <class Term>
struct matcher<compound<term_kind::optional, Term>> {
  static bool may_fit(const ir::value* v) { return v == nullptr || matcher<Term>::may_fit(v); }

  template <context Here, class Captures>
  static bool match(Captures& bound, search& s, ir::value* v) {
    if (v != nullptr) return matcher<Term>::template match<Here>(bound, s, v);
    constexpr const outline& whole = Term::form.kind == term_kind::named ? Term::form.child(0) : Term::form;
    if constexpr (whole.is_list()) {
      return s.bind_entry(bound.template at<whole.id>(), Captures::template place<whole.id>, whole, v);
    } else if constexpr (whole.kind <= term_kind::constant) {
      value_slot& slot = bound.template at<whole.id>();
      slot.is_omitted = true;
      return slot.value == nullptr || s.miss(compound<term_kind::optional, Term>::form, v);
    }
    return true;
  }
};

template <class Term>
struct matcher<compound<term_kind::shared, Term>> : matcher<Term> {
  template <context Here>
  static bool match(auto& bound, search& s, ir::value* v) {
    return matcher<Term>::template match<context{true, Here.is_repeated}>(bound, s, v);
  }
};

template <auto Admits, class Step, class End>
struct matcher<chain<Admits, Step, End>> {
  static bool may_fit(const ir::value* v) { return v != nullptr; }

  template <context Here, class Captures>
  static bool match(Captures& bound, search& s, ir::value* v) {
    constexpr std::uint64_t id = Step::form.id;
    return s.bind_chain(bound.template at<id>(), Captures::template place<id>, chain<Admits, Step, End>::form,
                        v, Here.is_shared, matcher<End>::may_fit) &&
           matcher<End>::template match<Here>(bound, s, v);
  }
};

template <class Term>
struct matcher<compound<term_kind::each, Term>> {
  static constexpr const outline& form = compound<term_kind::each, Term>::form;

  template <context Here>
  static bool match_run(auto& bound, search& s, ir::node& reader, std::span<ir::value* const> run) {
    for (std::size_t i = 0; i < run.size(); ++i) {
      const auto before = bound;
      const auto attempt = [&] {
        return matcher<Term>::template match<context{Here.is_shared, true}>(bound, s, run[i]);
      };
      if (!s.repeat(i, attempt, [&] { bound = before; })) return false;
    }
    return (!run.empty() && bound.template complete_lists<Term>(s, run.size())) ||
           s.miss(form, &reader.output());
  }

  static bool match_roots(auto& bound, search& s, ir::value* first) {
    auto before = bound;
    const auto attempt = [&](ir::value* v) {
      before = bound;
      return matcher<Term>::template match<context{false, true}>(bound, s, v);
    };
    const auto restore = [&] { bound = before; };
    if (!s.repeat(
            0, [&] { return attempt(first); }, restore))
      return false;

    const std::size_t count =
        s.more_roots(bound.values(), depth_of(form), matcher<Term>::may_fit, attempt, restore);
    return count > 1 ? bound.template complete_lists<Term>(s, count)
                     : s.miss(compound<term_kind::outputs>::form, first);
  }
};

template <class Root>
bool match_sibling(auto& bound, search& s, const ir::value* first) {
  ir::value* v = s.next_root(bound.values(), depth_of(Root::form), matcher<Root>::may_fit);
  return v != nullptr ? matcher<Root>::template match<context{}>(bound, s, v)
                      : s.miss(compound<term_kind::outputs>::form, first);
}

template <class First, class... Siblings>
struct matcher<compound<term_kind::outputs, First, Siblings...>> {
  template <context Here>
  static bool match(auto& bound, search& s, ir::value* v) {
    if constexpr (First::form.kind == term_kind::each) {
      return matcher<First>::match_roots(bound, s, v);
    } else {
      return matcher<First>::template match<Here>(bound, s, v) &&
             (match_sibling<Siblings>(bound, s, v) && ...);
    }
  }
};

template <class Pattern>
[[gnu::cold]] bool match_pattern(search& s, ir::node& n) {
  captures_of<Pattern> bound;
  ir::value* v = s.first_root(n, contains(Pattern::form, term_kind::output));
  return matcher<Pattern>::template match<context{}>(bound, s, v) && bound.publish(s, Pattern::form);
}

/// Null for a pattern whose mistake has been reported.
template <class Pattern>
constexpr match_function matcher_of() {
  if constexpr (contains(Pattern::form, term_kind::broken)) {
    return nullptr;
  } else {
    return &match_pattern<Pattern>;
  }
}

}  // namespace graft::pattern::detail
