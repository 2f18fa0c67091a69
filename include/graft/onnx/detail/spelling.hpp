#pragma once

#include <graft/ir/graph.hpp>

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace graft::onnx::detail {

/// The oldest opset whose operators Graft knows.
inline constexpr int oldest_opset = 7;

/// An input of a node: a value of the graph, a constant that a conversion made up, or omitted.
struct operand {
  ir::value* value = nullptr;
  tensor literal = {};

  explicit operator bool() const { return value != nullptr || static_cast<bool>(literal); }
  [[nodiscard]] const tensor& constant() const { return value != nullptr ? value->constant() : literal; }
};

struct named_attribute {
  std::string_view name;
  attribute_value value;
};

/// A node as a file spells it at some opset, bound to no signature. Conversions edit this.
struct spelling {
  std::string_view domain;
  std::string_view op_type;
  std::vector<operand> inputs = {};
  std::vector<named_attribute> attributes = {};

  /// Lengthens the inputs if need be.
  operand& input(std::size_t index) {
    if (index >= inputs.size()) inputs.resize(index + 1);
    return inputs[index];
  }

  void trim_inputs() {
    while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  }

  [[nodiscard]] const attribute_value* find(std::string_view name) const {
    for (const named_attribute& attribute : attributes) {
      if (attribute.name == name) return &attribute.value;
    }
    return nullptr;
  }

  /// Null if the attribute is absent or of another kind.
  template <class T>
  [[nodiscard]] const T* get(std::string_view name) const {
    return std::get_if<T>(find(name));
  }

  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t fallback) const {
    const auto* found = get<std::int64_t>(name);
    return found != nullptr ? *found : fallback;
  }

  [[nodiscard]] std::string string(std::string_view name, std::string_view fallback = {}) const {
    const auto* found = get<std::string>(name);
    return std::string{found != nullptr ? *found : fallback};
  }

  [[gnu::noinline]] void remove(std::string_view name) {
    std::erase_if(attributes, [&](const named_attribute& attribute) { return attribute.name == name; });
  }

  [[gnu::noinline]] void set(std::string_view name, attribute_value value) {
    remove(name);
    attributes.push_back({name, std::move(value)});
  }
  void set_string(std::string_view name, std::string_view value) { set(name, std::string{value}); }
};

/// The tensor that an attribute stands for; empty if it is of another kind.
inline tensor to_tensor(const attribute_value& value) {
  if (const auto* whole = std::get_if<tensor>(&value)) return *whole;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return tensor::scalar(*integer);
  if (const auto* real = std::get_if<float>(&value)) return tensor::scalar(*real);
  if (const auto* integers = std::get_if<ints>(&value)) return tensor::list(*integers);
  if (const auto* reals = std::get_if<floats>(&value)) return tensor::list(*reals);
  return {};
}

}  // namespace graft::onnx::detail
