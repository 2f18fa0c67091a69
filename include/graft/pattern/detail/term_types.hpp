#pragma once

#include <graft/core/fixed_string.hpp>
#include <graft/ops/descriptor.hpp>
#include <graft/pattern/detail/faults.hpp>
#include <graft/pattern/detail/outline.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

namespace graft::pattern {

template <class T>
concept term = requires { static_cast<const detail::outline*>(&T::form); };

/// The types that the rule language spells. Each is empty, and lists its children.
namespace detail {

template <class... Terms>
inline constexpr std::array<const outline*, sizeof...(Terms)> forms{&Terms::form...};

template <term_kind Kind, class... Children>
struct compound {
  static constexpr outline form{.kind = Kind, .children = forms<Children...>};
};

using broken = compound<term_kind::broken>;

/// A number as a template argument, which clang 16 does not allow a double to be.
struct number {
  std::uint64_t bits;
  template <class T>
    requires std::is_arithmetic_v<T>
  constexpr number(T x) : bits{std::bit_cast<std::uint64_t>(static_cast<double>(x))} {}
  [[nodiscard]] constexpr double value() const { return std::bit_cast<double>(bits); }
};

template <term_kind Kind, number Number>
struct number_literal {
  static constexpr outline form{.kind = Kind, .number = Number.value()};
};

template <term_kind Kind, type_set Types, std::int64_t... Numbers>
struct list_literal {
  static constexpr std::array<std::int64_t, sizeof...(Numbers)> numbers{Numbers...};
  static constexpr outline form{.kind = Kind, .list = numbers, .types = Types};
};

template <fixed_string Word>
struct word_literal {
  static constexpr outline form{.kind = term_kind::word, .name = Word.view()};
};

/// A setting of an attribute, or an operand at a named port.
template <term_kind Kind, fixed_string Name, class Term>
struct keyword {
  static constexpr outline form{.kind = Kind, .name = Name.view(), .children = forms<Term>};
};

template <class Part>
struct as_term {
  static constexpr bool is_term = term<Part>;  // Asserting the concept itself would add an error of its own.
  static_assert(is_term, "a rule cannot hold a plain C++ value: write lit<1>, list<1, 0> or word<\"text\">");
  using type = std::conditional_t<is_term, Part, broken>;
};

template <fixed_string Name, class Value>
struct as_term<attribute_binding<Name, Value>> {
  using type = keyword<term_kind::setting, Name, typename as_term<Value>::type>;
};

/// Admits plain values only to say what to write instead.
template <class Part>
inline constexpr bool is_part = term<Part>;
template <fixed_string Name, class Value>
inline constexpr bool is_part<attribute_binding<Name, Value>> = true;
template <class Part>
concept part_or_number = is_part<Part> || std::is_arithmetic_v<Part>;

template <fixed_string Name>
struct port_name {
  template <class Term>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator): a keyword argument, not an assignment
  constexpr keyword<term_kind::port, Name, typename as_term<Term>::type> operator=(Term /*operand*/) const {
    return {};
  }
};

/// In the place of an operator: any that has these traits.
template <trait Traits>
struct having {};

template <class Op, class... Parts>
struct operation {
  static constexpr outline form{.kind = term_kind::operation,
                                .children = forms<Parts...>,
                                .op = &schema_of<Op>,
                                .op_id = id_of<Op>,
                                .descriptor = &descriptor_of<Op>};
};

template <trait Traits, class... Parts>
struct operation<having<Traits>, Parts...> {
  static constexpr outline form{.kind = term_kind::operation, .children = forms<Parts...>, .traits = Traits};
};

template <class Op, class... Parts>
constexpr auto checked_operation() {
  constexpr finding found = fault_in_operation(operation<Op, Parts...>::form);
  if constexpr (static_cast<bool>(found)) {
    report<spelled<found.where()>, found.what>();
    return broken{};
  } else {
    return operation<Op, Parts...>{};
  }
}

/// Like `checked_operation`, but one mistake in the parts gives one error, however many operators there are.
template <class... Ops, class... Parts>
constexpr auto checked_operations(Parts... /*parts*/) {
  constexpr finding found = first_of({fault_in_operation(operation<Ops, Parts...>::form)...});
  if constexpr (static_cast<bool>(found)) {
    report<spelled<found.where()>, found.what>();
    return broken{};
  } else {
    return compound<term_kind::either, operation<Ops, Parts...>...>{};
  }
}

template <class Op, class Capture, class... Parts>
struct amendment {
  static constexpr outline form = [] {
    outline made{.kind = term_kind::amend};
    if constexpr (!std::is_void_v<Op>) made = operation<Op>::form;
    made.kind = term_kind::amend;
    made.children = forms<Capture, Parts...>;
    return made;
  }();
};

template <std::size_t Index, class Operation>
struct output_of {
  static constexpr outline form{.kind = term_kind::output, .children = forms<Operation>, .index = Index};
};

template <bool (*Admits)(std::span<ir::value* const>), class Step, class End>
struct chain {
  static constexpr outline form{.kind = term_kind::chain, .children = forms<Step, End>, .admits = Admits};
};

/// One axis of `.shaped<...>()`, as a template argument.
struct axis_spec {
  term_kind kind;
  std::int64_t size = 0;
  std::array<char, 32> name{};

  constexpr explicit axis_spec(term_kind wildcard) : kind{wildcard} {}
  constexpr axis_spec(std::integral auto fixed) : kind{term_kind::number}, size{fixed} {}
  template <std::size_t N>
  constexpr axis_spec(const char (&capture)[N]) : kind{term_kind::extent} {  // NOLINT(*-avoid-c-arrays)
    std::copy_n(capture, N, name.begin());
  }
};

template <axis_spec Axis>
struct axis_term {
  static constexpr axis_spec spec = Axis;
  static constexpr outline form{.kind = Axis.kind,
                                .name = spec.name.data(),
                                .id = hash_name(spec.name.data()),
                                .number = static_cast<double>(Axis.size)};
};

template <std::size_t>
using any_extent = compound<term_kind::any_extent>;

template <term_kind Kind, fixed_string Name, class... Constraints>
struct capture {
  static constexpr outline form{
      .kind = Kind, .name = Name.view(), .id = hash_name(Name.view()), .children = forms<Constraints...>};

  /// `y = conv(x, w)` gives a name to an inner value. In an example, it says what the capture is.
  template <term Term>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator): spells a term, assigns nothing
  constexpr compound<term_kind::named, capture, Term> operator=(Term /*named*/) const {
    return {};
  }

  /// The same capture, if it has one of these element types.
  template <type_set Types>
    requires(Kind <= term_kind::constants)
  [[nodiscard]] constexpr auto of() const {
    return with<list_literal<term_kind::of_type, Types>>{};
  }

  /// The same capture, if it has this shape. An axis is a number, a name for `extent`, `any` or `any_axes`.
  template <axis_spec... Axes>
    requires(Kind <= term_kind::constants)
  [[nodiscard]] constexpr auto shaped() const {
    static_assert(((Axes.kind == term_kind::any_axes ? 1 : 0) + ... + 0) < 2,
                  "a shape may have any_axes only once");
    return with<compound<term_kind::of_shape, axis_term<Axes>...>>{};
  }

  template <std::size_t Rank>
    requires(Kind <= term_kind::constants)
  [[nodiscard]] constexpr auto of_rank() const {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return with<compound<term_kind::of_shape, any_extent<I>...>>{};
    }(std::make_index_sequence<Rank>{});
  }

 private:
  template <class Constraint>
  using with = capture<Kind, Name, Constraints..., Constraint>;
};

template <fixed_string Name, class... Ops>
struct node_capture {
  static constexpr outline form{.kind = term_kind::node,
                                .name = Name.view(),
                                .id = hash_name(Name.view()),
                                .children = forms<operation<Ops>...>};

  /// In a pattern, such a node with these parts. In a replacement, the captured node again with them.
  template <part_or_number... Parts>
  constexpr auto operator()(Parts... /*parts*/) const {
    return *this = checked_operations<Ops...>(typename as_term<Parts>::type{}...);
  }

  template <term Term>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator): spells a term, assigns nothing
  constexpr compound<term_kind::named, node_capture, Term> operator=(Term /*named*/) const {
    return {};
  }
};

}  // namespace detail
}  // namespace graft::pattern
