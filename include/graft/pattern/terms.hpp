#pragma once

#include <graft/core/fixed_string.hpp>
#include <graft/ops/descriptor.hpp>
#include <graft/pattern/detail/culprit.hpp>
#include <graft/pattern/outline.hpp>

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

/// The rule language. Every term is an empty type that lists its children; the variables and functions
/// here only spell those types.
namespace graft::pattern {

using graft::attr;

template <class T>
concept term = requires { static_cast<const detail::outline*>(&T::form); };

namespace detail {

template <class... Terms>
inline constexpr std::array<const outline*, sizeof...(Terms)> forms{&Terms::form...};

template <term_kind Kind, class... Children>
struct compound {
  static constexpr outline form{.kind = Kind, .children = forms<Children...>};
};

template <term_kind Kind, fixed_string Name>
struct capture {
  static constexpr outline form{.kind = Kind, .name = Name.view(), .id = hash_name(Name.view())};

  /// `y = conv(x, w)` gives a name to an inner value. In an example, it says what the capture is.
  template <term Term>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator): spells a term, assigns nothing
  constexpr compound<term_kind::named, capture, Term> operator=(Term /*named*/) const {
    return {};
  }
};

template <fixed_string Name, class Op>
struct node_capture {
  static constexpr outline form{.kind = term_kind::node,
                                .name = Name.view(),
                                .id = hash_name(Name.view()),
                                .op = &schema_of<Op>,
                                .op_id = id_of<Op>};
};

/// A number as a template argument, which clang 16 does not allow a double to be.
struct number {
  std::uint64_t bits;
  template <class T>
    requires std::is_arithmetic_v<T>
  constexpr number(T x) : bits{std::bit_cast<std::uint64_t>(static_cast<double>(x))} {}
};

template <term_kind Kind, number Number>
struct number_literal {
  static constexpr outline form{.kind = Kind, .number = std::bit_cast<double>(Number.bits)};
};

template <term_kind Kind, element_type Type, std::int64_t... Numbers>
struct list_literal {
  static constexpr std::array<std::int64_t, sizeof...(Numbers)> numbers{Numbers...};
  static constexpr outline form{.kind = Kind, .list = numbers, .type = Type};
};

template <fixed_string Word>
struct word_literal {
  static constexpr outline form{.kind = term_kind::word, .name = Word.view()};
};

template <fixed_string Name, class Term>
struct setting {
  static constexpr outline form{.kind = term_kind::setting, .name = Name.view(), .children = forms<Term>};
};

template <class Op, class... Parts>
struct operation {
  static constexpr outline form{.kind = term_kind::operation,
                                .children = forms<Parts...>,
                                .op = &schema_of<Op>,
                                .op_id = id_of<Op>,
                                .descriptor = &descriptor_of<Op>};
};

template <std::size_t Index, class Operation>
struct output_of {
  static constexpr outline form{.kind = term_kind::output, .children = forms<Operation>, .index = Index};
};

using broken = compound<term_kind::broken>;

template <class Part>
struct as_term {
  static constexpr bool is_term = term<Part>;  // Asserting the concept itself would add an error of its own.
  static_assert(is_term, "a rule cannot hold a plain C++ value: write lit<1>, list<1, 0> or word<\"text\">");
  using type = std::conditional_t<is_term, Part, broken>;
};

template <fixed_string Name, class Value>
struct as_term<attribute_binding<Name, Value>> {
  using type = setting<Name, typename as_term<Value>::type>;
};

template <class Part>
inline constexpr bool is_part = term<Part>;
template <fixed_string Name, class Value>
inline constexpr bool is_part<attribute_binding<Name, Value>> = true;

constexpr bool operand_count_fits(const op_schema& op, std::span<const outline* const> parts) {
  std::size_t given = 0;
  bool open_ended = false;
  for (const outline* part : parts) {
    open_ended = open_ended || part->kind == term_kind::values;
    given += part->is_operand() && part->kind != term_kind::values ? 1U : 0U;
  }
  std::size_t required = 0;
  for (std::size_t i = 0; i < op.inputs.size(); ++i) required = op.inputs[i].is_required() ? i + 1 : required;
  return (open_ended || given >= required) &&
         (given <= op.inputs.size() || (!op.inputs.empty() && op.inputs.back().repeats()));
}

constexpr culprit unknown_attribute(const op_schema& op, std::span<const outline* const> parts) {
  for (const outline* part : parts) {
    if (part->kind == term_kind::setting && op.attribute_index(part->name) == op.attributes.size())
      return part->name;
  }
  return {};
}

template <fixed_string Culprit, bool Fits>
constexpr void report_operand_count() {
  static_assert(Fits, "wrong number of operands: give the operator the inputs that its signature lists");
}

template <fixed_string Culprit, class Op, bool Exists>
constexpr void report_attribute() {
  static_assert(Exists, "the operator has no such attribute: use a name from its signature");
}

template <class Op, class... Parts>
constexpr auto checked_operation() {
  if constexpr (!operand_count_fits(schema_of<Op>, forms<Parts...>)) {
    report_operand_count<spelled<culprit{schema_of<Op>.name}>, false>();
    return broken{};
  } else if constexpr (constexpr culprit name = unknown_attribute(schema_of<Op>, forms<Parts...>);
                       name.found) {
    report_attribute<spelled<name>, Op, false>();
    return broken{};
  } else {
    return operation<Op, Parts...>{};
  }
}

}  // namespace detail

/// What an operator takes between its parentheses: operands, and `attr<"name"> = term`.
template <class T>
concept operation_part = detail::is_part<T>;

/// Any value. Wherever a capture is repeated, it means the same thing.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::value, Name> value{};

/// Only a constant.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::constant, Name> constant{};

/// Any number of consecutive operands.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::values, Name> values{};

/// The value of an attribute, as in `attr<"perm"> = p`.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::attribute, Name> attr_value{};

/// All the attributes that an operation does not name, which otherwise have to be at their defaults.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::other_attributes, Name> other_attributes{};

/// A whole pattern: any node with all its outputs, for a replacement function that reads the node itself.
template <fixed_string Name>
inline constexpr detail::capture<detail::term_kind::node, Name> any_node{};

/// Like `any_node`, for one operator.
template <class Op, fixed_string Name>
inline constexpr detail::node_capture<Name, Op> node_of{};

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

/// For examples: a tensor of this shape, where -1 is a size that only the run fixes.
template <std::int64_t... Extents>
inline constexpr detail::list_literal<detail::term_kind::shaped, element_type::unknown, Extents...> shaped{};

/// Like `shaped`, of one element type.
template <element_type Type, std::int64_t... Extents>
inline constexpr detail::list_literal<detail::term_kind::shaped, Type, Extents...> typed{};

/// The first output of any operator, your own too: `op<my_swish>(x, attr<"beta"> = lit<1>)`.
template <class Op, operation_part... Parts>
constexpr auto op(Parts... /*parts*/) {
  constexpr bool is_defined = requires { Op::signature; };
  static_assert(
      is_defined,
      "the operator is only declared: include its family's header from graft/ops, or graft/graft.hpp");
  if constexpr (is_defined) {
    return detail::checked_operation<Op, typename detail::as_term<Parts>::type...>();
  } else {
    return detail::compound<detail::term_kind::broken>{};
  }
}

/// Another output of an operation.
template <std::size_t Index, class Op, class... Parts>
constexpr detail::output_of<Index, detail::operation<Op, Parts...>> output(
    detail::operation<Op, Parts...> /*operation*/) {
  return {};
}

template <std::size_t Index>
constexpr detail::broken output(detail::broken reported) {
  return reported;
}

/// Several results at once, as a whole pattern or replacement. Each root of a pattern after the first has
/// to share a value with an earlier one.
template <term... Terms>
constexpr detail::compound<detail::term_kind::outputs, Terms...> outputs(Terms... /*roots*/) {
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
