#pragma once

#include <graft/core/spelling.hpp>
#include <graft/ops/value_info.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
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
  std::vector<std::string> frozen = {};  ///< Were overridable inputs, and are constants now.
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

/// Finds by name among items that outlive it. It takes constant time, and builds nothing while the items are
/// where the caller expects them.
template <class Item>
class name_index {
 public:
  explicit name_index(std::span<const Item> items) : items_{items} {}

  /// Null if there is none. `hint` is where it probably is.
  const Item* find(std::string_view name, std::size_t hint) {
    if (hint < items_.size() && items_[hint].name == name) return &items_[hint];
    if (items_.size() <= most_searched) return find_named(items_, name);
    for (std::size_t i = places_.empty() ? 0 : items_.size(); i < items_.size(); ++i)
      places_.emplace(items_[i].name, i);
    const auto place = places_.find(name);
    return place != places_.end() ? &items_[place->second] : nullptr;
  }

 private:
  static constexpr std::size_t most_searched = 16;

  std::span<const Item> items_;
  std::unordered_map<std::string_view, std::size_t> places_;
};

template <class Items>
name_index(const Items&) -> name_index<std::remove_cv_t<typename Items::value_type>>;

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

/// The tensor for each port, or null where its default applies. Fails, with what was expected and what was
/// found, unless `inputs` are what `ports` declare.
[[gnu::noinline]] inline std::vector<const tensor*> check_inputs(std::span<const interface_port> ports,
                                                                 const named_tensors& inputs) {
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
}

}  // namespace graft
