#pragma once

#include <graft/lower/detail/walk.hpp>
#include <graft/runtime/code.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace graft::lower {

namespace detail {

class hoister {
 public:
  explicit hoister(code::listing& listing)
      : listing_{&listing}, invariant_{code::invariant_values(listing)} {}

  void hoist_from(code::function& function, bool always_runs) {
    std::vector<code::step> kept;
    for (code::step& s : function.steps) {
      for (const std::uint32_t inner : s.bodies) hoist_from(listing_->bodies[inner], false);
      const bool moves = is_invariant(s) && (always_runs || cannot_fail(s));
      for (const code::value_id output : s.outputs) invariant_[output] = moves;
      (moves ? listing_->load.steps : kept).push_back(std::move(s));
    }
    function.steps = std::move(kept);
  }

 private:
  [[nodiscard]] bool is_invariant(const code::step& s) const {
    return s.op->is(trait::pure) && s.bodies.empty() &&
           std::all_of(s.inputs.begin(), s.inputs.end(),
                       [&](code::value_id input) { return input == code::no_value || invariant_[input]; });
  }

  /// A body may never run, so a step that would fail must stay in it. Fixed shapes show that the operator
  /// accepts its operands' shapes. Their elements can be wrong only as indices or divisors, which are
  /// integers.
  [[nodiscard]] bool cannot_fail(const code::step& s) const {
    const auto is_shaped = [&](code::value_id id) { return has_fixed_shape(listing_->values[id]); };
    const auto is_real = [&](code::value_id id) {
      return id == code::no_value || is_float(listing_->values[id].type);
    };
    if (!std::all_of(s.outputs.begin(), s.outputs.end(), is_shaped)) return false;
    return s.op->is(trait::never_folded) || s.inputs.size() == 1 ||
           std::all_of(s.inputs.begin(), s.inputs.end(), is_real);
  }

  code::listing* listing_;
  std::vector<bool> invariant_;
};

}  // namespace detail

/// Moves to the load function the pure steps that depend on constants alone. An input with a default is no
/// constant.
inline void hoist_invariants(code::listing& listing) {
  detail::hoister{listing}.hoist_from(listing.main, true);
}

}  // namespace graft::lower
