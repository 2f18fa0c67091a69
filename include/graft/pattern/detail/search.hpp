#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/pattern/detail/choices.hpp>
#include <graft/pattern/detail/match.hpp>
#include <graft/pattern/rule_info.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace graft::pattern::detail {

// What a matcher keeps of each kind of capture.

struct value_slot {
  ir::value* value = nullptr;
  bool is_omitted = false;
};

struct list_slot {
  std::span<ir::value* const> values = {};
  bool is_complete = false;
};

struct attribute_slot {
  ir::node* node = nullptr;
  std::uint64_t slots = 0;
};

struct node_slot {
  ir::node* node = nullptr;
  list_slot steps = {};
};

struct extent_slot {
  const dim* extent = nullptr;
};

/// The part of matching that does not depend on a pattern's type: the choices, the nodes that were passed,
/// the slower tests, and why a match failed. It keeps its buffers, so that failing allocates nothing.
///
/// A template only so that files which link graft::compiled skip the bodies.
template <class>
class basic_search {
 public:
  static constexpr std::size_t no_option = SIZE_MAX;
  using quick_test = bool (*)(const ir::value*);

  basic_search();

  /// Tries each way in which a rule's pattern fits at `n`, until `accept` takes one. Meanwhile that is
  /// `found`.
  template <class Accept>
  bool find(const rule_info& rule, ir::node& n, const Accept& accept) {
    choices way;
    choices_ = &way;
    graph_ = &n.owner();
    do {
      found_.nodes.clear();
      found_.roots.clear();
      if (rule.match(*this, n) && overlooks_nothing(rule) && accept()) return true;
      if (explains_) [[unlikely]]
        weigh_miss();
    } while (way.advance());
    return false;
  }

  [[nodiscard]] const match& found() const { return found_; }

  // Explanations cost time, so they are kept only on request.

  void explain(bool wanted);
  [[nodiscard]] bool explains() const { return explains_; }
  /// Why the attempt that got furthest failed, since `explain` was last called.
  [[nodiscard]] const std::string& reason() const { return reason_; }
  /// Notes why a complete match was turned down, which outranks any mismatch.
  bool refuse(std::string reason);

  // The steps of matchers. Each returns whether it passed.

  bool miss(const outline& term, const ir::value* v) {
    missed_term_ = &term;
    missed_value_ = v;
    return false;
  }

  /// One of `count` options, of which those with a bit in `viable` have passed a quick test.
  std::size_t choose(std::uint64_t viable, std::size_t count);
  /// 1 to take the operands of a node the other way round, if it is commutative.
  std::size_t choose_order(const ir::node& n, quick_test first, quick_test second);
  /// Any option below `count`.
  std::size_t choose_below(std::size_t count);

  bool enter(const outline& term, ir::node& n, bool shared, bool is_swapped = false);
  bool fits_literal(const outline& literal, const ir::value* v);
  bool fits_setting(const outline& setting, ir::node& n, std::size_t slot);
  /// `extents` has the slot of each axis that is a capture.
  bool fits_shape(const outline& shape, const ir::value& v, std::span<extent_slot* const> extents);

  bool bind(value_slot& slot, const outline& capture, ir::value* v);
  bool bind(node_slot& slot, const outline& capture, ir::node& n, bool has_to_be_same);
  bool bind_attribute(attribute_slot& slot, const outline& setting, ir::node& n, std::size_t index);
  bool bind_others(attribute_slot& slot, const outline& capture, ir::node& n, std::uint64_t mentioned);
  bool bind_run(list_slot& slot, const outline& capture, std::span<ir::value* const> run);
  /// Follows a chain back from `v`, and leaves its end there. `buffer` tells the capture from others.
  bool bind_chain(node_slot& slot, std::size_t buffer, const outline& chain, ir::value*& v, bool shared,
                  quick_test may_end);
  /// Within `each`: the list's entry for this repetition.
  bool bind_entry(list_slot& slot, std::size_t buffer, const outline& capture, ir::value* v);
  bool complete(list_slot& slot, std::size_t buffer, std::size_t count);

  /// Matches a repetition of `each`. After the first, each settles for the first way that fits, so that their
  /// choices do not multiply. `restore` takes back what a failed way has bound.
  bool repeat(std::size_t repetition, function_ref<bool()> attempt, function_ref<void()> restore);

  /// Makes an output of `n` the next root.
  ir::value* first_root(ir::node& n, bool may_be_any_output);
  /// Likewise, a result within `depth` nodes of one of the `known` values. Null once none is left.
  ir::value* next_root(std::span<ir::value* const> known, std::size_t depth, quick_test may_fit);
  /// Makes roots of all later results near `known` that `repeat` takes, and returns the number of roots.
  std::size_t more_roots(std::span<ir::value* const> known, std::size_t depth, quick_test may_fit,
                         function_ref<bool(ir::value*)> attempt, function_ref<void()> restore);

  /// Ends a match of `pattern`, whose captures are then published one by one.
  void finish(const outline& pattern);
  void publish(std::uint64_t capture, const value_slot& slot);
  void publish(std::uint64_t capture, const list_slot& slot);
  void publish(std::uint64_t capture, const attribute_slot& slot);
  void publish(std::uint64_t capture, const node_slot& slot);
  void publish(std::uint64_t capture, const extent_slot& slot);

 private:
  std::vector<ir::value*>& buffer_for(std::size_t capture);
  ir::value* sibling_from(std::size_t least_id, std::span<ir::value* const> known, std::size_t depth,
                          quick_test may_fit) const;
  [[nodiscard]] bool keeps_inner_values(std::size_t first_node) const;
  [[nodiscard]] bool is_carried(const matched_node& matched, const rule_info& rule) const;
  bool overlooks_nothing(const rule_info& rule);
  void weigh_miss();

  choices* choices_ = nullptr;
  const ir::graph* graph_ = nullptr;
  const outline* missed_term_ = nullptr;
  const ir::value* missed_value_ = nullptr;
  bool explains_ = false;
  std::size_t repetition_ = 0;
  match found_;
  std::vector<std::vector<ir::value*>> buffers_;
  std::size_t progress_ = 0;
  std::string reason_;
};

#ifdef GRAFT_COMPILED
extern template class basic_search<void>;
#endif

}  // namespace graft::pattern::detail

#ifndef GRAFT_COMPILED
#include <graft/pattern/detail/search_steps.hpp>
#endif
