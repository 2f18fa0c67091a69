#pragma once

#include <graft/core/fixed_string.hpp>
#include <graft/core/tensor.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace graft {

using floats = std::vector<float>;         ///< ONNX's list of floats.
using strings = std::vector<std::string>;  ///< ONNX's list of strings.

/// Names one of a node's subgraphs.
struct body {
  std::size_t index = 0;
  friend bool operator==(body, body) = default;
};

/// A serialized AttributeProto of a kind that Graft only carries along.
struct verbatim_attribute {
  std::string proto;
  friend bool operator==(const verbatim_attribute&, const verbatim_attribute&) = default;
};

/// `std::monostate` stands for an absent attribute. `bool` and `element_type` are stored as integers.
using attribute_value =
    std::variant<std::monostate, std::int64_t, float, std::string, ints, floats, strings, tensor, body,
                 std::vector<tensor>, std::vector<body>, verbatim_attribute>;

/// In the order of `attribute_value`'s alternatives.
enum class attribute_kind : std::uint8_t {
  absent,
  integer,
  real,
  string,
  integers,
  reals,
  strings,
  tensor,
  body,
  tensors,
  bodies,
  verbatim
};

/// Which alternative it holds.
inline attribute_kind kind_of(const attribute_value& value) {
  return static_cast<attribute_kind>(value.index());
}

namespace detail {
template <class T>
using stored_attribute = std::conditional_t<std::is_integral_v<T> || std::is_enum_v<T>, std::int64_t, T>;

template <class T, class... Alternatives>
constexpr attribute_kind kind_among(const std::variant<Alternatives...>* /*variant*/) {
  std::uint8_t index = 0;
  static_cast<void>(((std::is_same_v<T, Alternatives> || (++index, false)) || ...));
  return static_cast<attribute_kind>(index);
}
}  // namespace detail

/// The kind of attribute that is read as a `T`.
template <class T>
inline constexpr attribute_kind attribute_kind_of =
    detail::kind_among<detail::stored_attribute<T>>(static_cast<const attribute_value*>(nullptr));

/// What an absent attribute means.
enum class presence : std::uint8_t {
  required,   ///< Nothing: the node is invalid.
  optional,   ///< Something that no one value can say, as Transpose reverses without `perm`.
  defaulted,  ///< The default.
  per_axis,   ///< A list that repeats the default for each axis, as with `strides`.
};

/// What the operands say of an attribute. A node that spells out the same thing says nothing new.
enum class implied_by : std::uint8_t {
  nothing,
  spatial_axes,   ///< The default, for each spatial axis of the first operand.
  spatial_ends,   ///< The default, for both ends of each.
  kernel,         ///< The spatial sizes of the second operand.
  hidden_size,    ///< The last size of the third operand.
  reversed_axes,  ///< Those of the first operand.
  rank,           ///< The default is an axis of the first operand, and may be counted from either end.
  output_count,
};

/// One attribute of an operator, with its C++ type erased.
struct attribute_spec {
  std::string_view name;
  attribute_kind kind = attribute_kind::absent;
  presence when_absent = presence::optional;
  int since = 0;  ///< Before this opset the attribute does not exist, so only its default can be written.
  std::int64_t default_integer = 0;
  float default_real = 0;
  std::string_view default_string = {};
  std::string_view words = {};    ///< All that a string may be, as "up|down". Empty if it may be anything.
  std::string_view synonym = {};  ///< Another word for the default.
  implied_by implied = implied_by::nothing;

  /// The place of `word` among the `words`.
  [[nodiscard]] constexpr std::optional<std::size_t> place_of(std::string_view word) const {
    for (std::size_t first = 0, place = 0; first <= words.size(); ++place) {
      const std::size_t end = std::min(words.find('|', first), words.size());
      if (words.substr(first, end - first) == word) return place;
      first = end + 1;
    }
    return std::nullopt;
  }

  [[nodiscard]] constexpr bool allows(std::string_view word) const { return words.empty() || place_of(word); }

  /// `value`, or the default if it is absent and there is one.
  [[nodiscard, gnu::noinline]] attribute_value or_default(const attribute_value& value) const {
    if (kind_of(value) != attribute_kind::absent || when_absent != presence::defaulted) return value;
    if (kind == attribute_kind::integer) return default_integer;
    if (kind == attribute_kind::real) return default_real;
    return std::string{default_string};
  }

  /// Whether `value` means the same as leaving the attribute out.
  [[nodiscard, gnu::noinline]] bool is_default(const attribute_value& value) const {
    if (kind_of(value) == attribute_kind::absent) return true;
    if (const auto* list = std::get_if<ints>(&value); list != nullptr && when_absent == presence::per_axis) {
      return std::count(list->begin(), list->end(), default_integer) == to_int(list->size());
    }
    if (when_absent != presence::defaulted) return false;
    if (const auto* integer = std::get_if<std::int64_t>(&value)) return *integer == default_integer;
    if (const auto* real = std::get_if<float>(&value)) return *real == default_real;
    const auto* string = std::get_if<std::string>(&value);
    return string != nullptr && *string == default_string;
  }

  [[nodiscard, gnu::noinline]] bool means_the_same(const attribute_value& a, const attribute_value& b) const {
    return is_default(a) ? is_default(b) : a == b;
  }
};

/// An attribute in a signature, with the C++ type that kernels and rules see.
template <class T, presence WhenAbsent>
struct attribute_field {
  using type = T;
  static constexpr presence when_absent = WhenAbsent;
  attribute_spec spec;

  [[nodiscard]] constexpr attribute_field since(int opset) const {
    return with(&attribute_spec::since, opset);
  }
  /// The words that a string may be, as "up|down". Graft refuses any other, in a model and in a rule.
  [[nodiscard]] constexpr attribute_field among(std::string_view words) const {
    return with(&attribute_spec::words, words);
  }
  [[nodiscard]] constexpr attribute_field also_spelled(std::string_view synonym) const {
    return with(&attribute_spec::synonym, synonym);
  }
  [[nodiscard]] constexpr attribute_field implied(implied_by source) const {
    return with(&attribute_spec::implied, source);
  }

 private:
  template <class Member>
  [[nodiscard]] constexpr attribute_field with(Member attribute_spec::*member, Member value) const {
    attribute_field copy = *this;
    copy.spec.*member = value;
    return copy;
  }
};

/// An attribute with a default: `attribute<bool>("transA", false)`.
template <class T>
constexpr attribute_field<T, presence::defaulted> attribute(
    std::string_view name, std::conditional_t<std::is_same_v<T, std::string>, std::string_view, T> fallback) {
  attribute_spec spec{name, attribute_kind_of<T>, presence::defaulted};
  if constexpr (std::is_same_v<T, std::string>) {
    spec.default_string = fallback;
  } else if constexpr (std::is_same_v<T, float>) {
    spec.default_real = fallback;
  } else {
    spec.default_integer = static_cast<std::int64_t>(fallback);
  }
  return {spec};
}

/// One that every node must have.
template <class T>
constexpr attribute_field<T, presence::required> required_attribute(std::string_view name) {
  return {{name, attribute_kind_of<T>, presence::required}};
}

/// Read as a `std::optional<T>`.
template <class T>
constexpr attribute_field<T, presence::optional> optional_attribute(std::string_view name) {
  return {{name, attribute_kind_of<T>, presence::optional}};
}

/// Read as `ints`, which is empty when absent.
constexpr attribute_field<ints, presence::per_axis> per_axis_attribute(std::string_view name,
                                                                       std::int64_t each) {
  return {{name, attribute_kind::integers, presence::per_axis, 0, each}};
}

/// The attribute "axis", of the first operand.
constexpr attribute_field<std::int64_t, presence::defaulted> axis_attribute(std::int64_t fallback) {
  return attribute<std::int64_t>("axis", fallback).implied(implied_by::rank);
}

/// The result of `attr<"axis"> = 1`.
template <fixed_string Name, class Value>
struct attribute_binding {
  Value value;
};

/// The type of `attr<"name">`.
template <fixed_string Name>
struct attribute_name {
  template <class Value>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator): a keyword argument, not an assignment
  constexpr attribute_binding<Name, Value> operator=(Value value) const {
    return {std::move(value)};
  }
};

/// Names an attribute: `op[attr<"axis">]` reads it, and `attr<"axis"> = 1` gives it to a node or a pattern.
template <fixed_string Name>
inline constexpr attribute_name<Name> attr{};

/// `value` in the form in which a node stores it. An empty `std::optional` is absent.
template <class T>
attribute_value to_attribute(T value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? to_attribute(*std::move(value)) : attribute_value{};
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<float>(value);
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    return std::string{value};
  } else {
    return static_cast<detail::stored_attribute<T>>(std::move(value));
  }
}

}  // namespace graft
