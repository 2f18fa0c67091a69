#pragma once

#include <graft/lower/detail/nominal_sizes.hpp>
#include <graft/runtime/code.hpp>
#include <graft/runtime/detail/known_work.hpp>
#include <graft/runtime/device.hpp>

#include <algorithm>
#include <cstdint>
#include <span>

namespace graft::lower {

/// Estimates the multiply-adds of steps. A view costs next to nothing.
class cost_model {
 public:
  cost_model(const code::listing& listing, std::span<const aliasing> aliases)
      : listing_{&listing}, aliases_{aliases}, sizes_{listing.ports} {}

  [[nodiscard]] std::uint64_t cost_of(const code::step& s) const {
    return static_cast<std::uint64_t>(std::clamp(estimate(s), 1.0, nominal_sizes::most_elements));
  }

 private:
  static constexpr double nominal_trips = 16;

  [[nodiscard]] double estimate(const code::step& s) const {
    if (aliases_[s.outputs[0]] == aliasing::view) return 1;
    if (!s.bodies.empty()) return estimate_bodies(s);
    if (const graft::detail::known_work* known = graft::detail::find_known_work(s)) {
      return multiply_adds(known->kind, sizes_of(s.inputs[0]), sizes_of(s.inputs[known->weights]),
                           sizes_of(s.outputs[0]));
    }
    double largest = elements(s.outputs[0]);
    for (const code::value_id input : s.inputs) {
      if (input != code::no_value) largest = std::max(largest, elements(input));
    }
    return largest;
  }

  /// An If runs one of its two subgraphs, and a Loop or Scan repeats its one.
  [[nodiscard]] double estimate_bodies(const code::step& s) const {
    double costliest = 0;
    for (const std::uint32_t index : s.bodies) {
      double sum = 0;
      for (const code::step& inner : listing_->bodies[index].steps) sum += estimate(inner);
      costliest = std::max(costliest, sum);
    }
    return s.bodies.size() == 1 ? nominal_trips * costliest : costliest;
  }

  [[nodiscard]] double elements(code::value_id id) const { return sizes_.elements(listing_->values[id]); }

  [[nodiscard]] graft::detail::operand_sizes sizes_of(code::value_id id) const {
    graft::detail::operand_sizes found{elements(id), {}, nominal_sizes::free_extent};
    for (const dim& d : listing_->values[id].shape.value_or(symbolic_shape{}))
      found.shape.push_back(sizes_.extent(d));
    return found;
  }

  const code::listing* listing_;
  std::span<const aliasing> aliases_;
  nominal_sizes sizes_;
};

}  // namespace graft::lower
