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

/// Takes the type of the items from their container.
template <class Items>
name_index(const Items&) -> name_index<std::remove_cv_t<typename Items::value_type>>;

/// The tensor for each port, or null where its default applies. Fails, with what was expected and what was
/// found, unless `inputs` are what `ports` declare.
template <class = void>
std::vector<const tensor*> check_inputs(std::span<const interface_port> ports, const named_tensors& inputs);

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/ops/detail/input_check.hpp>
#endif
