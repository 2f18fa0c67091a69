#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/runtime/code.hpp>

namespace graft::lower {

/// Visits the functions that run on each run: the main one and all bodies.
template <class Listing, class Visit>
void for_each_function(Listing& listing, const Visit& visit) {
  visit(listing.main);
  for (auto& inner : listing.bodies) visit(inner);
}

/// Visits the values that a step reads, itself or in its bodies, some of them more than once.
inline void for_each_read(const code::listing& listing, const code::step& s,
                          function_ref<void(code::value_id)> visit) {
  for (const code::value_id input : s.inputs) {
    if (input != code::no_value) visit(input);
  }
  for (const std::uint32_t index : s.bodies) {
    for (const code::step& inner : listing.bodies[index].steps) for_each_read(listing, inner, visit);
    for (const code::value_id result : listing.bodies[index].results) visit(result);
  }
}

inline bool has_fixed_shape(const code::value& v) { return v.constant || (v.shape && to_extents(*v.shape)); }

}  // namespace graft::lower
