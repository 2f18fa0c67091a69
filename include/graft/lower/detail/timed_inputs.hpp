#pragma once

#include <graft/core/error.hpp>
#include <graft/lower/runnable.hpp>
#include <graft/lower/timing.hpp>
#include <graft/measure/made_up.hpp>
#include <graft/ops/carry.hpp>

#include <cstdint>
#include <optional>

namespace graft {
namespace detail {

inline named_tensors make_up_inputs(const program& p, session& running, std::uint64_t seed) {
  const made_up_inputs maker{as_runnable(p).source, seed};
  std::optional<error> first_refusal;
  for (const made_up_inputs::shapes& shapes : maker.candidate_shapes()) {
    try {
      named_tensors inputs = maker.make(shapes, 0);
      running.run(inputs);
      return inputs;
    } catch (const error& e) {
      if (!first_refusal || e.is_past_limit()) first_refusal = e;
      if (e.is_past_limit()) break;
    }
  }
  fail("the model refuses made-up inputs, so it needs samples: ",
       first_refusal ? first_refusal->what() : "they would be too large");
}

inline named_tensors first_sample(const model_interface& ports, const compare_options& how) {
  const std::optional<sample> first = how.samples.read()();
  if (!first) fail("there are no samples");
  return carried_state{ports, how.carries}.inputs_for(*first);
}

inline tensor zeros_of_one_sequence(const interface_port& port) {
  std::optional<symbolic_shape> shape = port.shape;
  if (shape && !shape->empty() && !shape->front().is_number()) shape->front() = 1;
  const std::optional<extents> fixed = shape ? to_extents(*shape) : std::nullopt;
  if (!fixed) fail("the input '", port.name, "' (", port, ") has a free size, so it needs samples");
  return tensor::of(*fixed, floats(element_count(*fixed))).converted(port.type);
}

}  // namespace detail

template <class>
named_tensors inputs_to_time(const program& p, session& running, const compare_options& how) {
  if (!how.samples) return detail::make_up_inputs(p, running, how.seed);
  named_tensors inputs = detail::first_sample(p.ports(), how);
  // Arrays lie unaligned in an archive, and each run would copy them.
  for (named_tensor& input : inputs) input.value = input.value.converted(input.value.type());
  return inputs;
}

template <class>
named_tensors constant_inputs_to_time(const model_interface& ports, const compare_options& how) {
  const decoder::implied_inputs implied{ports};
  const named_tensors given = how.samples ? detail::first_sample(ports, how) : named_tensors{};
  named_tensors inputs;
  for (const interface_port& port : ports.inputs) {
    if (port.name == decoder::tokens || implied.contains(port.name)) continue;
    if (const named_tensor* found = find_named(given, port.name)) {
      inputs.push_back(*found);
    } else if (!port.has_default) {
      inputs.push_back({port.name, detail::zeros_of_one_sequence(port)});
    }
  }
  return inputs;
}

}  // namespace graft
