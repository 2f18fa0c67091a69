#pragma once

#include <graft/pattern/detail/outline.hpp>
#include <graft/pattern/detail/search.hpp>

#include <boost/hana/at.hpp>
#include <boost/hana/basic_tuple.hpp>

#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace graft::pattern::detail {

struct capture_key {
  std::uint64_t id = 0;
  term_kind kind = term_kind::value;
};

/// The captures of a pattern, in the order of their ids. Patterns with equal captures then share their
/// matchers.
struct capture_keys {
  std::array<capture_key, 48> keys{};
  std::size_t count = 0;

  constexpr explicit capture_keys(const outline& pattern) { add_all(pattern); }

  [[nodiscard]] constexpr bool has(std::uint64_t id) const {
    return place_of(id) < count && keys[place_of(id)].id == id;
  }

 private:
  [[nodiscard]] constexpr std::size_t place_of(std::uint64_t id) const {
    std::size_t place = 0;
    while (place < count && keys[place].id < id) ++place;
    return place;
  }

  constexpr void add_all(const outline& form) {
    if (form.is_capture() && !has(form.id)) {
      const std::size_t place = place_of(form.id);
      for (std::size_t i = count++; i > place; --i) keys[i] = keys[i - 1];
      keys[place] = {form.id, form.kind};
    }
    for (const outline* child : form.children) add_all(*child);
  }
};

template <term_kind Kind>
using slot_for = std::conditional_t<
    Kind <= term_kind::constant, value_slot,
    std::conditional_t<
        Kind <= term_kind::constants, list_slot,
        std::conditional_t<Kind <= term_kind::other_attributes, attribute_slot,
                           std::conditional_t<Kind == term_kind::extent, extent_slot, node_slot>>>>;

/// What one attempt at a pattern has bound: a slot of its own type for each capture, at a place that is known
/// when the pattern is compiled.
template <capture_key... Keys>
class captures {
 public:
  template <std::uint64_t Id>
  static constexpr std::size_t place = (std::size_t{0} + ... + (Keys.id < Id ? 1 : 0));

  template <std::uint64_t Id>
  auto& at() {
    return boost::hana::at_c<place<Id>>(slots_);
  }

  /// What siblings may share. Null for captures of other kinds.
  std::array<ir::value*, sizeof...(Keys)> values() { return {value_of<Keys>()...}; }

  /// Ends an `each` of `Term`, whose lists then have `count` entries.
  template <class Term>
  bool complete_lists(search& s, std::size_t count) {
    return (complete<Keys, capture_keys{Term::form}.has(Keys.id)>(s, count) && ...);
  }

  [[gnu::noinline]] bool publish(search& s, const outline& pattern) {
    s.finish(pattern);
    (s.publish(Keys.id, at<Keys.id>()), ...);
    return true;
  }

 private:
  template <capture_key Key>
  ir::value* value_of() {
    if constexpr (Key.kind <= term_kind::constant) return at<Key.id>().value;
    return nullptr;
  }

  template <capture_key Key, bool IsRepeated>
  bool complete([[maybe_unused]] search& s, [[maybe_unused]] std::size_t count) {
    if constexpr (IsRepeated && std::is_same_v<slot_for<Key.kind>, list_slot>)
      return s.complete(at<Key.id>(), place<Key.id>, count);
    return true;
  }

  boost::hana::basic_tuple<slot_for<Keys.kind>...> slots_{};
};

template <class Pattern>
inline constexpr capture_keys keys_of{Pattern::form};

template <class Pattern, std::size_t... I>
captures<keys_of<Pattern>.keys[I]...> captures_from(std::index_sequence<I...>);

template <class Pattern>
using captures_of = decltype(captures_from<Pattern>(std::make_index_sequence<keys_of<Pattern>.count>{}));

}  // namespace graft::pattern::detail
