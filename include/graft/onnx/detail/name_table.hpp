#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::onnx::detail {

/// Numbers names in the order in which they are added, to index plain vectors. It views the strings.
/// It is flat, as the pointers of `std::unordered_map` would double the time to read and write a large graph.
class name_table {
 public:
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const {
    const std::uint32_t held = slots_[position_of(name, hash_of(name))].number;
    return held != vacant ? std::optional<std::size_t>{held} : std::nullopt;
  }

  [[nodiscard]] bool contains(std::string_view name) const { return find(name).has_value(); }

  /// Returns the name's number, and whether it is new.
  [[gnu::noinline]] std::pair<std::size_t, bool> add(std::string_view name) {
    if (2 * names_.size() >= slots_.size()) grow();
    const std::uint32_t hash = hash_of(name);
    slot& place = slots_[position_of(name, hash)];
    if (place.number != vacant) return {place.number, false};
    place = {hash, static_cast<std::uint32_t>(names_.size())};
    names_.push_back(name);
    return {place.number, true};
  }

 private:
  static constexpr std::uint32_t vacant = ~std::uint32_t{0};

  struct slot {
    std::uint32_t hash = 0;
    std::uint32_t number = vacant;
  };

  static std::uint32_t hash_of(std::string_view name) {
    return static_cast<std::uint32_t>(std::hash<std::string_view>{}(name));
  }

  /// The slot that holds the name, or the vacant one where it belongs.
  [[gnu::noinline, nodiscard]] std::size_t position_of(std::string_view name, std::uint32_t hash) const {
    for (std::size_t probe = hash;; ++probe) {
      const std::size_t position = probe & (slots_.size() - 1);
      const slot& held = slots_[position];
      if (held.number == vacant || (held.hash == hash && names_[held.number] == name)) return position;
    }
  }

  void grow() {
    const std::vector<slot> before = std::exchange(slots_, std::vector<slot>(2 * slots_.size()));
    for (const slot& held : before) {
      if (held.number != vacant) slots_[position_of(names_[held.number], held.hash)] = held;
    }
  }

  std::vector<slot> slots_ = std::vector<slot>(16);  ///< A power of two, at most half full.
  std::vector<std::string_view> names_;
};

/// A `T` for each name. Adding a name may move the others.
template <class T>
class name_map {
 public:
  /// Null if it is absent.
  [[nodiscard]] const T* find(std::string_view name) const {
    const std::optional<std::size_t> number = names_.find(name);
    return number ? &values_[*number] : nullptr;
  }

  /// Leaves an earlier entry as it is. Returns whether the name is new.
  bool add(std::string_view name, T value) {
    const bool is_new = names_.add(name).second;
    if (is_new) values_.push_back(std::move(value));
    return is_new;
  }

  T& operator[](std::string_view name) {
    const std::size_t number = names_.add(name).first;
    return number < values_.size() ? values_[number] : values_.emplace_back();
  }

 private:
  name_table names_;
  std::vector<T> values_;
};

}  // namespace graft::onnx::detail
