#pragma once

#include <graft/pattern/detail/term_types.hpp>

/// The rule language. Every term is an empty type that lists its children; the variables and functions
/// here only spell those types.
namespace graft::pattern {

using graft::attr;

/// What an operator takes between its parentheses: operands, `input<"name"> = term` and `attr<"name"> =
/// term`.
template <class T>
concept operation_part = detail::is_part<T>;

// Captures. Wherever one is repeated, it means the same thing.

/// Any value. `.of<types::floats>()`, `.of_rank<2>()` and `.shaped<"n", any, 3>()` narrow it.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::value, Name> value{};

/// Only a constant.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::constant, Name> constant{};

/// Any number of consecutive operands. Within `each`, one value for each repetition.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::values, Name> values{};

/// Like `values`, but each is a constant.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::constants, Name> constants{};

/// The value of an attribute, as in `attr<"perm"> = p`.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::attribute, Name> attr_value{};

/// All the attributes that an operation does not name, which otherwise have to be at their defaults.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::other_attributes, Name> other_attributes{};

/// The size that `.shaped<"n">()` named, for a guard or the replacement.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::extent, Name> extent{};

/// A node of one of these operators. Alone, it has any operands; `act(x)` says which. As a whole pattern, it
/// stands for all of the node's outputs.
template <fixed_string Name, class... Ops>
inline constexpr detail::node_capture<Name, Ops...> one_of{};

/// Like `one_of`, for all the operators that have a trait, your own too.
template <fixed_string Name, trait Traits>
inline constexpr detail::node_capture<Name, detail::having<Traits>> with_trait{};

/// Captures a node of this operator, whatever its operands.
template <class Op, fixed_string Name>
inline constexpr auto node_of = one_of<Name, Op>;

/// Captures a node of any operator.
template <fixed_string Name>
inline constexpr auto any_node = with_trait<Name, trait::none>;

// Literals.

/// A constant whose every element is exactly this number in its own type, or an attribute of this value.
template <detail::number Number>
inline constexpr detail::number_literal<detail::term_kind::number, Number> lit{};

/// Like `lit`, within one part in a million, for numbers such as √2 that exporters round differently.
template <detail::number Number>
inline constexpr detail::number_literal<detail::term_kind::rough_number, Number> about{};

/// A list of integers, as an attribute or as a constant of rank 1.
template <std::int64_t... Numbers>
inline constexpr detail::list_literal<detail::term_kind::list, element_type::int64, Numbers...> list{};

/// A string attribute.
template <fixed_string Word>
inline constexpr detail::word_literal<Word> word{};

/// An omitted input, or an attribute at its default.
inline constexpr detail::compound<detail::term_kind::none> none{};

/// In `.shaped<...>()`: one axis of any size, and any number of axes.
inline constexpr detail::axis_spec any{detail::term_kind::any_extent};
inline constexpr detail::axis_spec any_axes{detail::term_kind::any_axes};  ///< Any number of axes.

/// For examples: a tensor of this shape, where -1 is a size that only the run fixes.
template <std::int64_t... Extents>
inline constexpr detail::list_literal<detail::term_kind::shaped, type_set{}, Extents...> shaped{};

/// Like `shaped`, of one element type.
template <element_type Type, std::int64_t... Extents>
inline constexpr detail::list_literal<detail::term_kind::shaped, Type, Extents...> typed{};

// Operations.

/// An operand by its name in the signature: `input<"B"> = none`. A pattern that names one need not list the
/// rest.
template <fixed_string Name>
inline constexpr detail::port_name<Name> input{};

/// The first output of any operator, your own too: `op<my_swish>(x, attr<"beta"> = lit<1>)`.
template <class Op, detail::part_or_number... Parts>
constexpr auto op(Parts... /*parts*/) {
  constexpr bool is_defined = requires { Op::signature; };
  static_assert(
      is_defined,
      "the operator is only declared: include its family's header from graft/ops, or graft/graft.hpp");
  if constexpr (is_defined) {
    return detail::checked_operation<Op, typename detail::as_term<Parts>::type...>();
  } else {
    return detail::broken{};
  }
}

/// In a replacement: the captured node again, but for these inputs and attributes. `amend<Op>` makes it a
/// node of another operator, which gets the inputs by position and the attributes by name.
template <class Op = void, term Capture, detail::part_or_number... Parts>
constexpr detail::amendment<Op, Capture, typename detail::as_term<Parts>::type...> amend(Capture /*node*/,
                                                                                         Parts... /*parts*/) {
  return {};
}

/// In a replacement: the name of a captured node's operator, such as "Relu".
template <term Capture>
constexpr detail::compound<detail::term_kind::name_of, Capture> name_of(Capture /*node*/) {
  return {};
}

/// Another output of an operation.
template <std::size_t Index, class Op, class... Parts>
constexpr auto output(detail::operation<Op, Parts...> /*operation*/) {
  if constexpr (Index < schema_of<Op>.outputs.size() || schema_of<Op>.outputs.back().repeats()) {
    return detail::output_of<Index, detail::operation<Op, Parts...>>{};
  } else {
    detail::report<detail::spelled<detail::culprit{schema_of<Op>.name}>, detail::fault::no_such_output>();
    return detail::broken{};
  }
}

/// Passes on a mistake that has been reported, so that it causes no second error.
template <std::size_t Index>
constexpr detail::broken output(detail::broken reported) {
  return reported;
}

// Combinations.

/// Several results at once, as a whole pattern or replacement. Each root of a pattern after the first has
/// to share a value with an earlier one.
template <term... Terms>
constexpr detail::compound<detail::term_kind::outputs, Terms...> outputs(Terms... /*roots*/) {
  return {};
}

/// One or more operands that are all alike, as in `concat(each(relu(xs)), others)`; or, in `outputs`, two or
/// more roots. In a replacement it repeats for each entry of its lists, or for each output of the node that
/// it rebuilds.
template <term Term>
constexpr detail::compound<detail::term_kind::each, Term> each(Term /*repeated*/) {
  return {};
}

/// Any number of nodes that `step` takes, each reading the next, and then `end`. The longest chain is tried
/// first. In a replacement, it is the same nodes again on another `end`.
///
/// A function gets `step` as the results of those nodes, from the reader backwards. So does `Admits`, each
/// time that the chain would grow.
template <bool (*Admits)(std::span<ir::value* const>) = nullptr, fixed_string Name, class... Ops, term End>
constexpr detail::chain<Admits, detail::node_capture<Name, Ops...>, End> through(
    detail::node_capture<Name, Ops...> /*step*/, End /*end*/) {
  return {};
}

/// The first alternative with which the whole rule succeeds.
template <term... Terms>
constexpr detail::compound<detail::term_kind::either, Terms...> either(Terms... /*alternatives*/) {
  return {};
}

/// A node that may be missing: `maybe(relu(x))` also matches `x`.
template <class Op, class... Parts>
constexpr detail::compound<detail::term_kind::maybe, detail::operation<Op, Parts...>> maybe(
    detail::operation<Op, Parts...> /*operation*/) {
  return {};
}

/// Passes on a mistake that has been reported.
constexpr detail::broken maybe(detail::broken reported) { return reported; }

/// An input that may be omitted. Its captures are then omitted inputs in the replacement too.
template <term Term>
constexpr detail::compound<detail::term_kind::optional, Term> optional(Term /*operand*/) {
  return {};
}

/// Lets inner nodes have other readers, for whom they stay. Use it where the replacement repeats no work.
template <term Term>
constexpr detail::compound<detail::term_kind::shared, Term> shared(Term /*inner*/) {
  return {};
}

}  // namespace graft::pattern
