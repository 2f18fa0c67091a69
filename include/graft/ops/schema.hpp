#pragma once

#include <graft/core/element_type.hpp>
#include <graft/core/text.hpp>
#include <graft/ops/attribute.hpp>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace graft {

/// The newest opset of the standard domain that Graft knows. Operators have their form at this opset.
inline constexpr int newest_opset = 29;

/// The domain of the operators that exist only between Graft's passes and in its programs.
inline constexpr std::string_view internal_domain = "graft";

/// The opset of a graph that is being compiled. No ONNX file has it, so an attribute that a standard operator
/// has only since then can never be written to one.
inline constexpr int internal_opset = 1000;

/// A type constraint, with the opsets at which it changed.
class type_variable {
 public:
  constexpr type_variable(std::string_view name, type_set types) : name_{name}, steps_{{{0, types}}} {}

  [[nodiscard]] constexpr type_variable since(int opset, type_set more) const {
    type_variable copy = *this;
    copy.steps_.at(copy.step_count_++) = {opset, more};
    return copy;
  }

  /// Takes types away from `opset` on. Kernels keep them, for the models before it.
  [[nodiscard]] constexpr type_variable until(int opset, type_set fewer) const {
    type_variable copy = *this;
    copy.withdrawn_ = {opset, fewer};
    return copy;
  }

  [[nodiscard]] constexpr std::string_view name() const { return name_; }

  /// Without an opset, the types that any has.
  [[nodiscard]] constexpr type_set at(int opset = internal_opset) const {
    type_set types;
    for (std::size_t i = 0; i < step_count_; ++i) {
      if (steps_[i].opset <= opset) types = types | steps_[i].types;
    }
    return opset >= withdrawn_.opset && opset < internal_opset ? types - withdrawn_.types : types;
  }

 private:
  struct step {
    int opset = 0;
    type_set types;
  };

  std::string_view name_;
  std::array<step, 5> steps_;
  std::size_t step_count_ = 1;
  step withdrawn_ = {0, {}};
};

/// How many values a port takes.
enum class arity : std::uint8_t {
  single,
  optional,
  variadic,  ///< One or more, of one type.
  mixed,     ///< Any number, each of its own type.
};

/// An input or an output of an operator.
struct port {
  std::string_view name;
  std::string_view variable;  ///< The type variable, or empty if `fixed_types` applies.
  type_set fixed_types;
  arity count = arity::single;
  int first_opset = 0;           ///< Before this opset the operator has nothing of the kind.
  int first_input_opset = 0;     ///< Before this opset it is the attribute `former_attribute`.
  int first_optional_opset = 0;  ///< Before this opset it cannot be left out.
  std::string_view former_attribute;

  constexpr port(std::string_view port_name, std::string_view type_name)
      : name{port_name}, variable{type_name} {}
  constexpr port(std::string_view port_name, type_set types) : name{port_name}, fixed_types{types} {}

  template <class T>
  [[nodiscard]] constexpr port with(T port::*member, T value) const {
    port copy = *this;
    copy.*member = value;
    return copy;
  }

  [[nodiscard]] constexpr port optional(int since_opset = 0) const {
    return with(&port::count, arity::optional).with(&port::first_optional_opset, since_opset);
  }
  [[nodiscard]] constexpr port variadic() const { return with(&port::count, arity::variadic); }
  [[nodiscard]] constexpr port mixed() const { return with(&port::count, arity::mixed); }
  [[nodiscard]] constexpr port since(int opset) const { return with(&port::first_opset, opset); }
  [[nodiscard]] constexpr port attribute_before(int opset, std::string_view attribute_name = {}) const {
    return with(&port::first_input_opset, opset)
        .with(&port::former_attribute, attribute_name.empty() ? name : attribute_name);
  }

  [[nodiscard]] constexpr bool repeats() const { return count == arity::variadic || count == arity::mixed; }
  [[nodiscard]] constexpr bool is_required() const {
    return count == arity::single || count == arity::variadic;
  }
};

/// What generic code may assume of an operator. They combine with `|`.
enum class trait : std::uint16_t {
  none = 0,
  pure = 1U << 0U,         ///< Equal inputs give equal outputs, so it may be folded and merged.
  commutative = 1U << 1U,  ///< Its two operands may swap.
  injective = 1U << 2U,    ///< No output element is a reduction over input elements.
  elementwise =
      1U << 3U | injective,  ///< Each output element comes from the same place in the broadcast inputs.
  unranked = 1U << 4U,       ///< Its shape function also copes with inputs of unknown rank.
  foreign = 1U << 5U,        ///< Graft does not know it, and carries it along untouched.
  function_call = 1U << 6U,  ///< A foreign node that its last body computes, as in a local function.
  never_folded = 1U << 7U,   ///< On a constant it says how a weight is quantized, which folding would erase.
  spelled_out = 1U << 8U,    ///< A `function_call` of no function: Graft made the body, for an ONNX operator.
  moves_data = 1U << 9U | injective,  ///< Each output element is an element of the first input.
  sealed = 1U << 10U,   ///< A `function_call` that `partition` made, which no rule or pass opens.
  contrib = 1U << 11U,  ///< A `spelled_out` operator of ONNX Runtime, which only `inline_contrib` opens.
  /// Each row of the result, along its last axis, comes from the same row of the first input.
  row_wise = 1U << 12U,
};

/// Both traits.
constexpr trait operator|(trait a, trait b) {
  return static_cast<trait>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

/// An operator's signature with its C++ types erased: what generic code needs to know about it.
struct op_schema {
  std::string_view domain;  ///< Empty for ONNX's own.
  std::string_view name;
  std::uint64_t id = 0;  ///< A hash of both, which is what rules compare. 0 for foreign operators.
  int since = 1;         ///< The first opset of its domain that has it.
  trait traits = trait::none;
  std::span<const port> inputs = {};
  std::span<const port> outputs = {};
  std::span<const type_variable> variables = {};
  std::span<const attribute_spec> attributes = {};
  std::string_view like = {};  ///< The name of the operator whose signature this one took over, if any.

  [[nodiscard]] constexpr bool is(trait wanted) const { return (traits | wanted) == traits; }

  /// The port of operand or result `index`, or null if there are not that many.
  [[nodiscard]] constexpr const port* input_port(std::size_t index) const { return port_at(inputs, index); }
  [[nodiscard]] constexpr const port* output_port(std::size_t index) const { return port_at(outputs, index); }

  [[nodiscard]] constexpr type_set types_of(const port& which, int opset = internal_opset) const {
    for (const type_variable& variable : variables) {
      if (variable.name() == which.variable) return variable.at(opset);
    }
    return which.fixed_types;
  }

  /// The place of the input with this name, or `inputs.size()` if the operator lacks it.
  [[nodiscard]] constexpr std::size_t input_index(std::string_view port_name) const {
    std::size_t index = 0;
    while (index < inputs.size() && inputs[index].name != port_name) ++index;
    return index;
  }

  /// The attribute's slot in a node, or `attributes.size()` if the operator lacks it.
  [[nodiscard]] constexpr std::size_t attribute_index(std::string_view attribute_name) const {
    std::size_t index = 0;
    while (index < attributes.size() && attributes[index].name != attribute_name) ++index;
    return index;
  }

 private:
  static constexpr const port* port_at(std::span<const port> ports, std::size_t index) {
    if (index < ports.size()) return &ports[index];
    return !ports.empty() && ports.back().repeats() ? &ports.back() : nullptr;
  }
};

/// "Conv", or "com.example.Swish" outside the standard domain.
inline std::string qualified_name(const op_schema& op) {
  return text(op.domain, op.domain.empty() ? "" : ".", op.name);
}

}  // namespace graft
