#pragma once

#include <graft/ops/interface.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace graft {
namespace detail {

/// Axes are bound to be equal only if they are one symbol. In a loaded model none are, unless the user asked.
inline void check_shared_axes(std::span<const interface_port> ports, std::span<const tensor* const> given) {
  std::unordered_map<std::string_view, std::pair<std::int64_t, const interface_port*>> bound;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    for (std::size_t axis = 0; given[i] != nullptr && ports[i].shape && axis < given[i]->rank(); ++axis) {
      const dim& d = (*ports[i].shape)[axis];
      if (d.symbol_name().empty()) continue;
      const std::int64_t size = given[i]->shape()[axis];
      const auto [earlier, input] = bound.try_emplace(d.formula()->key, size, &ports[i]).first->second;
      require(earlier == size, "the dimension '", d.symbol_name(), "' is ", earlier, " in the input '",
              input->name, "', but ", size, " in the input '", ports[i].name, '\'');
    }
  }
}

}  // namespace detail

template <class>
std::vector<const tensor*> check_inputs(std::span<const interface_port> ports,
                                        const named_tensors& inputs) try {
  std::vector<const tensor*> by_port(ports.size());
  name_index index{ports};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, value] = inputs[i];
    const interface_port* port = index.find(name, i);
    if (port == nullptr)
      fail("the model has no input '", name, '\'', did_you_mean(name, ports, &interface_port::name),
           "; its inputs are ", quoted_names(ports));
    require(std::exchange(by_port[to_size(port - ports.data())], &value) == nullptr, "the input '", name,
            "' is given twice");
    require(static_cast<bool>(value), "the input '", name, "' is given no tensor");
    const bool typed = port->type == element_type::unknown || port->type == value.type();
    require(typed && port->admits(value.shape()), "the input '", name, "' must be ", *port, ", but is ",
            value);
  }
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (!ports[i].has_default && by_port[i] == nullptr)
      fail("the input '", ports[i].name, "' (", ports[i], ") is missing; found ", quoted_names(inputs));
  }
  detail::check_shared_axes(ports, by_port);
  return by_port;
} catch (const error& e) {
  throw e.of_kind(fault::samples);
}

}  // namespace graft
