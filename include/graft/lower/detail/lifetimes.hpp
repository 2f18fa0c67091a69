#pragma once

#include <graft/lower/detail/nominal_sizes.hpp>
#include <graft/lower/detail/step_order.hpp>
#include <graft/lower/detail/walk.hpp>
#include <graft/runtime/code.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

namespace graft::lower {

/// Memory that is in use from one step until some others have run.
struct block {
  std::size_t first = 0;
  std::vector<std::size_t> last = {};  ///< In order, and at most one of each stream.
  std::size_t size = 0;                ///< Nominal, unless `is_fixed`.
  bool is_fixed = false;
  std::vector<code::value_id> values = {};  ///< Each is computed in the place of the one before.
};

/// The most bytes that are in use at once, if the steps run in their listed order.
inline std::size_t live_peak(std::span<const block> blocks) {
  std::vector<std::pair<std::size_t, std::ptrdiff_t>> changes;
  for (const block& b : blocks) {
    changes.emplace_back(b.first, to_int(b.size));
    changes.emplace_back(b.last.back() + 1, -to_int(b.size));
  }
  std::sort(changes.begin(), changes.end());
  std::ptrdiff_t live = 0;
  std::ptrdiff_t peak = 0;
  for (const auto& change : changes) peak = std::max(peak, live += change.second);
  return to_size(peak);
}

/// A block for each value that a function computes and does not return. Readers of a view keep its base
/// alive.
class lifetimes {
 public:
  lifetimes(const code::listing& listing, const code::function& function, const step_order& order,
            const nominal_sizes& sizes)
      : listing_{&listing}, function_{&function}, order_{&order} {
    for (std::size_t i = 0; i < function.steps.size(); ++i) {
      const code::step& s = function.steps[i];
      for_each_read(listing, s, [&](code::value_id id) { extend(block_of(id), i); });
      for (const code::value_id id : s.outputs) {
        const code::value& v = listing.values[id];
        if (v.home == code::storage::view) {
          if (const auto base = blocks_of_.find(s.inputs[0]); base != blocks_of_.end())
            blocks_of_.emplace(id, base->second);
        } else if (s.bodies.empty() && is_plannable(v, sizes)) {
          blocks_of_.emplace(id, blocks_.size());
          blocks_.push_back({i, {i}, sizes.bytes(v), has_fixed_shape(v), {id}});
        }
      }
    }
    for (const code::value_id result : function.results) {
      if (block* returned = block_of(result)) returned->values.clear();
    }
  }

  /// Lets the first output of a step take over the block of an input that dies there, if there is one.
  void compute_in_place(std::size_t step) {
    const code::step& s = function_->steps[step];
    block* own = block_of(s.outputs[0]);
    if (own == nullptr || own->values.empty()) return;
    for (const code::value_id input : s.inputs) {
      block* dying = block_of(input);
      if (dying == nullptr || !can_overwrite(*dying, step)) continue;
      own->first = dying->first;
      dying->values.push_back(s.outputs[0]);
      own->values = std::exchange(dying->values, {});
      return;
    }
  }

  [[nodiscard]] std::vector<block> take() {
    std::erase_if(blocks_, [](const block& b) { return b.values.empty(); });
    return std::move(blocks_);
  }

 private:
  static bool is_plannable(const code::value& v, const nominal_sizes& sizes) {
    if (bit_width(v.type) == 0) return false;
    const double count = sizes.elements(v);
    return !has_fixed_shape(v) || (count > 0 && count < nominal_sizes::most_elements);
  }

  block* block_of(code::value_id id) {
    const auto found = blocks_of_.find(id);
    return found != blocks_of_.end() ? &blocks_[found->second] : nullptr;
  }

  void extend(block* b, std::size_t reader) const {
    if (b == nullptr || b->last.back() == reader) return;
    std::erase_if(b->last, [&](std::size_t earlier) { return order_->precedes(earlier, reader); });
    b->last.push_back(reader);
  }

  /// Every operand in the block must line up with the output: one that broadcasts is read more than once.
  bool can_overwrite(const block& b, std::size_t step) {
    if (b.values.empty() || b.last.size() != 1 || b.last[0] != step) return false;
    const code::step& s = function_->steps[step];
    const code::value& output = listing_->values[s.outputs[0]];
    if (!output.shape || b.is_fixed != has_fixed_shape(output)) return false;
    return std::all_of(s.inputs.begin(), s.inputs.end(), [&](code::value_id id) {
      if (block_of(id) != &b) return true;
      const code::value& input = listing_->values[id];
      return input.type == output.type && input.shape && same(*input.shape, *output.shape);
    });
  }

  const code::listing* listing_;
  const code::function* function_;
  const step_order* order_;
  std::vector<block> blocks_;  ///< One without values is out of the plan.
  std::unordered_map<code::value_id, std::size_t> blocks_of_;
};

}  // namespace graft::lower
