#pragma once

#include <graft/runtime/cpu.hpp>
#include <graft/runtime/detail/entry_points.hpp>
#include <graft/runtime/detail/linked_program.hpp>
#include <graft/runtime/detail/plan_check.hpp>

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace graft::detail {

inline linked_step link_step(const code::step& s, const std::vector<device>& devices) {
  if (s.device == reference_device_name) return {&s};
  const device* target = find_named(devices, s.device);
  if (target == nullptr) fail("it needs the device '", s.device, "', which was not given");
  return {&s, target};
}

/// Whether a step only measures a value, or only works on constants and on such measurements.
inline bool follows_shapes(const code::step& s, const linked_program& linked) {
  if (s.op->domain.empty() && (s.op->name == "Shape" || s.op->name == "Size")) return true;
  bool measures = false;
  for (const code::value_id id : s.inputs) {
    if (id == code::no_value || linked.origins[id].is_invariant()) continue;
    const value_origin& origin = linked.origins[id];
    measures = origin.from == value_origin::computed &&
               linked.functions[origin.function].steps[origin.step].follows_shapes;
    if (!measures) return false;
  }
  return measures && s.op->is(trait::pure) && s.bodies.empty();
}

/// Also links the function's bodies, each after the steps whose outputs it can read.
inline void link_function(linked_program& linked, const program_structure& structure, std::size_t number) {
  const code::function& f = function_at(*linked.listing, number);
  const step_order order{f, structure.effects[number], structure.origins};
  plan_check plan{*linked.listing, structure, number, order};
  linked.functions[number] = {&f, {}, order.tasks(), order.streams()};
  for (std::size_t i = 0; i < f.steps.size(); ++i) {
    at_step(f.steps[i], i, [&] {
      linked_step step = link_step(f.steps[i], linked.devices);
      step.overwritten = plan.place_outputs(i);
      step.follows_shapes = follows_shapes(f.steps[i], linked);
      linked.functions[number].steps.push_back(std::move(step));
      for (const std::size_t index : f.steps[i].bodies) link_function(linked, structure, index + 1);
    });
  }
}

template <class>
program_state link_program(code::listing listing, const program_options& options) {
  for (code::value& v : listing.values) {
    if (!v.constant) continue;
    v.type = v.constant.type();
    v.shape = to_symbolic(v.constant.shape());
  }
  auto linked = std::make_shared<linked_program>();
  linked->listing = std::make_shared<code::listing>(std::move(listing));
  linked->devices = options.devices;
  linked->devices.push_back(cpu_device());

  const program_structure structure = structure_check{*linked->listing}.run();
  linked->origins = structure.origins;
  for (const code::step& s : linked->listing->load.steps)
    at_step(s, linked->hoisted.size(), [&] { linked->hoisted.push_back(link_step(s, linked->devices)); });
  linked->functions.resize(structure.effects.size());
  link_function(*linked, structure, 0);
  return {linked->listing, linked};
}

}  // namespace graft::detail
