#pragma once

#include <graft/core/spelling.hpp>
#include <graft/ops/value_info.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graft {

/// An input or output of a model, as declared.
struct interface_port {
  std::string name;
  element_type type = element_type::unknown;
  std::optional<symbolic_shape> shape = std::nullopt;
  bool has_default = false;  ///< The caller may leave this input out.

  /// Whether a tensor of this shape has the declared rank and the declared numbers.
  [[nodiscard]] bool admits(std::span<const std::int64_t> actual) const {
    if (!shape) return true;
    bool fits = shape->size() == actual.size();
    for (std::size_t axis = 0; fits && axis < actual.size(); ++axis)
      fits = !differ((*shape)[axis], actual[axis]);
    return fits;
  }

  friend std::string to_string(const interface_port& port) {
    return to_string(value_info{port.type, port.shape});
  }
};

/// What a caller gives a model and gets back.
struct model_interface {
  std::vector<interface_port> inputs;
  std::vector<interface_port> outputs;
};

/// The first of `items` whose member `name` is `name`, or null.
template <class Items>
auto* find_named(Items& items, std::string_view name) {
  for (auto& item : items) {
    if (item.name == name) return &item;
  }
  return static_cast<decltype(&*items.begin())>(nullptr);
}

/// "'a', 'b'" or "none", for messages.
template <class Items>
std::string quoted_names(const Items& items) {
  std::string names;
  for (const auto& item : items) names += text(names.empty() ? "'" : ", '", item.name, '\'');
  return names.empty() ? "none" : names;
}

/// The size that one run gives to a named dimension.
struct bound_dimension {
  std::string name;
  std::int64_t size;
  std::string input;  ///< The first input that has it.
};

/// The named dimensions of those inputs that are given. Fails if two disagree.
inline std::vector<bound_dimension> bind_dimensions(std::span<const interface_port> ports,
                                                    const named_tensors& inputs) {
  std::vector<bound_dimension> bound;
  for (const interface_port& port : ports) {
    const named_tensor* given = find_named(inputs, port.name);
    if (given == nullptr || !port.shape || !port.admits(given->value.shape())) continue;
    for (std::size_t axis = 0; axis < port.shape->size(); ++axis) {
      const std::string_view name = (*port.shape)[axis].symbol_name();
      const std::int64_t size = given->value.shape()[axis];
      if (name.empty()) continue;
      if (const bound_dimension* earlier = find_named(bound, name)) {
        require(earlier->size == size, "the dimension '", name, "' is ", earlier->size, " in the input '",
                earlier->input, "', but ", size, " in the input '", port.name, '\'');
      } else {
        bound.push_back({std::string{name}, size, port.name});
      }
    }
  }
  return bound;
}

/// Fails, with what was expected and what was found, unless `inputs` are what `ports` declare.
inline void check_inputs(std::span<const interface_port> ports, const named_tensors& inputs) {
  for (const named_tensor& given : inputs) {
    const interface_port* port = find_named(ports, given.name);
    if (port == nullptr)
      fail("the model has no input '", given.name, '\'',
           did_you_mean(given.name, ports, &interface_port::name), "; its inputs are ", quoted_names(ports));
    require(find_named(inputs, given.name) == &given, "the input '", given.name, "' is given twice");
    require(static_cast<bool>(given.value), "the input '", given.name, "' is given no tensor");
    const bool typed = port->type == element_type::unknown || port->type == given.value.type();
    require(typed && port->admits(given.value.shape()), "the input '", given.name, "' must be ", *port,
            ", but is ", given.value);
  }
  for (const interface_port& port : ports) {
    if (!port.has_default && find_named(inputs, port.name) == nullptr)
      fail("the input '", port.name, "' (", port, ") is missing; found ", quoted_names(inputs));
  }
  static_cast<void>(bind_dimensions(ports, inputs));
}

}  // namespace graft
