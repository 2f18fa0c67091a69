#pragma once

#include <graft/ops/attribute.hpp>
#include <graft/ops/schema.hpp>

#include <boost/hana/at.hpp>
#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <array>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

namespace graft {
namespace detail {

namespace hana = boost::hana;

struct op_identity {
  std::string_view domain;
  std::string_view name;
  bool built_in = false;  ///< It is in one of Graft's own tables.
  int since = 1;
  trait traits = trait::none;
  bool random = false;
  std::string_view like = {};
};

}  // namespace detail

/// An operator's interface as Hana data. Start from `define`, and add each part in any order.
template <class Inputs, class Outputs, class Variables, class Attributes, class Base = void>
struct op_signature {
  using base = Base;  ///< The operator that `define_like` took over, if any.

  detail::op_identity identity;
  Inputs input_ports;
  Outputs output_ports;
  Variables type_variables;
  Attributes attribute_fields;

  /// The first opset that has the operator. Opsets before 7 need not be told apart.
  [[nodiscard]] constexpr op_signature since(int opset) const {
    op_signature copy = *this;
    copy.identity.since = opset;
    return copy;
  }

  [[nodiscard]] constexpr op_signature traits(trait more) const {
    op_signature copy = *this;
    copy.identity.traits = identity.traits | more;
    return copy;
  }

  /// Takes away `trait::pure`, which every other operator has.
  [[nodiscard]] constexpr op_signature random() const {
    op_signature copy = *this;
    copy.identity.random = true;
    return copy;
  }

  template <class... Ports>
  [[nodiscard]] constexpr op_signature<boost::hana::basic_tuple<Ports...>, Outputs, Variables, Attributes,
                                       Base>
  inputs(Ports... ports) const {
    return {identity, boost::hana::basic_tuple<Ports...>{ports...}, output_ports, type_variables,
            attribute_fields};
  }

  template <class... Ports>
  [[nodiscard]] constexpr op_signature<Inputs, boost::hana::basic_tuple<Ports...>, Variables, Attributes,
                                       Base>
  outputs(Ports... ports) const {
    return {identity, input_ports, boost::hana::basic_tuple<Ports...>{ports...}, type_variables,
            attribute_fields};
  }

  /// The first variable decides which type a templated kernel computes in.
  template <class... Types>
  [[nodiscard]] constexpr op_signature<Inputs, Outputs, boost::hana::basic_tuple<Types...>, Attributes, Base>
  types(Types... variables) const {
    return {identity, input_ports, output_ports, boost::hana::basic_tuple<Types...>{variables...},
            attribute_fields};
  }

  /// Appends, so that a family can share the attributes that its members have in common.
  template <class... Fields>
  [[nodiscard]] constexpr auto attributes(Fields... fields) const {
    return boost::hana::unpack(attribute_fields, [&]<class... Earlier>(Earlier... earlier) {
      using all = boost::hana::basic_tuple<Earlier..., Fields...>;
      return op_signature<Inputs, Outputs, Variables, all, Base>{identity, input_ports, output_ports,
                                                                 type_variables, all{earlier..., fields...}};
    });
  }
};

namespace detail {
using no_parts = hana::basic_tuple<>;
using blank_signature = op_signature<no_parts, no_parts, no_parts, no_parts>;

constexpr port ageless(port p) {
  p.first_opset = p.first_input_opset = p.first_optional_opset = 0;
  return p;
}

template <class T, presence WhenAbsent>
constexpr attribute_field<T, WhenAbsent> ageless(attribute_field<T, WhenAbsent> field) {
  return field.spec.since == internal_opset ? field : field.since(0);
}
}  // namespace detail

/// Starts the signature of an operator in any domain. Your own operators start here.
constexpr detail::blank_signature define(std::string_view domain, std::string_view name) {
  return {{domain, name}, {}, {}, {}, {}};
}

/// Starts from the ports, types, attributes and traits of `Base`. The new operator takes over its `infer` and
/// its `compute` too, unless it has its own.
template <class Base>
constexpr auto define_like(std::string_view domain, std::string_view name) {
  // What changed between the opsets of one domain means nothing in another.
  constexpr auto ageless = [](auto parts) {
    return boost::hana::unpack(parts, []<class... Parts>(Parts... part) {
      return boost::hana::basic_tuple<Parts...>{detail::ageless(part)...};
    });
  };
  constexpr auto from = Base::signature;
  return op_signature<decltype(from.input_ports), decltype(from.output_ports), decltype(from.type_variables),
                      decltype(from.attribute_fields), Base>{
      {.domain = domain,
       .name = name,
       .traits = from.identity.traits,
       .random = from.identity.random,
       .like = from.identity.like.empty() ? from.identity.name : from.identity.like},
      ageless(from.input_ports),
      ageless(from.output_ports),
      from.type_variables,
      ageless(from.attribute_fields)};
}

namespace detail {

template <class Element>
struct to_array {
  template <class... Parts>
  constexpr std::array<Element, sizeof...(Parts)> operator()(const Parts&... parts) const {
    if constexpr (std::is_same_v<Element, attribute_spec>) {
      return {parts.spec...};
    } else {
      return {parts...};
    }
  }
};

template <class Op>
struct schema_tables {
  static constexpr auto inputs = hana::unpack(Op::signature.input_ports, to_array<port>{});
  static constexpr auto outputs = hana::unpack(Op::signature.output_ports, to_array<port>{});
  static constexpr auto variables = hana::unpack(Op::signature.type_variables, to_array<type_variable>{});
  static constexpr auto attributes = hana::unpack(Op::signature.attribute_fields, to_array<attribute_spec>{});
};

}  // namespace detail

/// A hash of the operator's domain and name.
template <class Op>
inline constexpr std::uint64_t id_of =
    hash_name(Op::signature.identity.name, hash_name(Op::signature.identity.domain));

/// The operator's signature, with its C++ types erased.
template <class Op>
inline constexpr op_schema schema_of{
    .domain = Op::signature.identity.domain,
    .name = Op::signature.identity.name,
    .id = id_of<Op>,
    .since = Op::signature.identity.since,
    .traits = Op::signature.identity.traits | (Op::signature.identity.random ? trait::none : trait::pure),
    .inputs = detail::schema_tables<Op>::inputs,
    .outputs = detail::schema_tables<Op>::outputs,
    .variables = detail::schema_tables<Op>::variables,
    .attributes = detail::schema_tables<Op>::attributes,
    .like = Op::signature.identity.like};

/// The place of an attribute among the operator's, or their number if it has no such.
template <class Op, fixed_string Name>
inline constexpr std::size_t attribute_index = schema_of<Op>.attribute_index(Name.view());

/// Whether the operator has an attribute of this name.
template <class Op, fixed_string Name>
inline constexpr bool has_attribute = attribute_index<Op, Name> < schema_of<Op>.attributes.size();

/// The `attribute_field` type of one of an operator's attributes.
template <class Op, fixed_string Name>
using field_of = std::remove_cvref_t<decltype(boost::hana::at_c<attribute_index<Op, Name>>(
    Op::signature.attribute_fields))>;

namespace detail {

[[gnu::noinline]] inline std::size_t checked_place(const attribute_spec& spec, std::string_view word) {
  if (const std::optional<std::size_t> place = spec.place_of(word)) return *place;
  fail("the ", spec.name, " '", word, "' is not one of ", spec.words);
}

template <class T, presence WhenAbsent>
auto read_attribute(const attribute_spec& spec, const attribute_value& value) {
  const auto* stored = std::get_if<stored_attribute<T>>(&value);
  if constexpr (WhenAbsent == presence::optional) {
    return stored != nullptr ? std::optional<T>{static_cast<T>(*stored)} : std::nullopt;
  } else if constexpr (WhenAbsent != presence::defaulted) {
    require(stored != nullptr || WhenAbsent == presence::per_axis, "the attribute '", spec.name,
            "' is missing");
    return stored != nullptr ? static_cast<T>(*stored) : T{};
  } else if constexpr (std::is_same_v<T, std::string>) {
    return stored != nullptr ? std::string_view{*stored} : spec.default_string;
  } else if constexpr (std::is_same_v<T, float>) {
    return stored != nullptr ? *stored : spec.default_real;
  } else {
    return static_cast<T>(stored != nullptr ? *stored : spec.default_integer);
  }
}

/// `value` as an attribute of the type `Wanted`, so that `attr<"epsilon"> = 0` is a float.
template <class Wanted, class Given>
attribute_value attribute_as(Given value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? attribute_as<Wanted>(*std::move(value)) : attribute_value{};
  } else {
    constexpr bool loses_fraction = std::is_floating_point_v<Given> && !std::is_same_v<Wanted, float>;
    constexpr bool both_scalar =
        !std::is_class_v<Wanted> && !std::is_class_v<Given> && !std::is_pointer_v<Given>;
    constexpr bool is_text =
        std::is_same_v<Wanted, std::string> && std::is_convertible_v<Given, std::string_view>;
    static_assert(
        std::is_same_v<Wanted, Given> || is_text || (both_scalar && !loses_fraction),
        "an attribute has the wrong type: give it the type that the signature of its operator says");
    if constexpr (std::is_same_v<Wanted, float>) return static_cast<float>(value);
    return to_attribute(std::move(value));
  }
}

}  // namespace detail

/// One attribute out of a node's slots, typed and defaulted as the signature of `Op` says.
template <class Op, fixed_string Name>
auto read_attribute(std::span<const attribute_value> slots) {
  static_assert(has_attribute<Op, Name>, "the operator has no attribute of this name: see its signature");
  using field = field_of<Op, Name>;
  constexpr std::size_t index = attribute_index<Op, Name>;
  return detail::read_attribute<typename field::type, field::when_absent>(schema_of<Op>.attributes[index],
                                                                          slots[index]);
}

/// A string attribute as the enumerator whose position is that of its word in the signature.
template <class Enum, class Op, fixed_string Name>
Enum read_word(std::span<const attribute_value> slots) {
  return static_cast<Enum>(detail::checked_place(schema_of<Op>.attributes[attribute_index<Op, Name>],
                                                 read_attribute<Op, Name>(slots)));
}

/// The slots of a node of `Op` with the given attributes set.
template <class Op, fixed_string... Names, class... Values>
std::vector<attribute_value> make_attributes(attribute_binding<Names, Values>... bindings) {
  static_assert((has_attribute<Op, Names> && ...),
                "the operator has no attribute of this name: see its signature");
  std::vector<attribute_value> slots(schema_of<Op>.attributes.size());
  ((slots[attribute_index<Op, Names>] =
        detail::attribute_as<typename field_of<Op, Names>::type>(std::move(bindings.value))),
   ...);
  return slots;
}

namespace ops {

/// Starts the signature of one of Graft's own operators in ONNX's standard domain.
constexpr graft::detail::blank_signature standard(std::string_view name) {
  return {{{}, name, true}, {}, {}, {}, {}};
}

/// Starts the signature of an operator that only Graft's passes make. Name its family in internal_table.hpp.
constexpr graft::detail::blank_signature internal(std::string_view name) {
  return {{internal_domain, name, true}, {}, {}, {}, {}};
}

/// A list of operator types.
template <class... Ops>
struct family {};

}  // namespace ops
}  // namespace graft
