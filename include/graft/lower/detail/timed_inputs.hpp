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

}  // namespace detail

template <class>
named_tensors inputs_to_time(const program& p, session& running, const compare_options& how) {
  if (!how.samples) return detail::make_up_inputs(p, running, how.seed);
  named_tensors inputs = detail::first_sample(p.ports(), how);
  // Arrays lie unaligned in an archive, and each run would copy them.
  for (named_tensor& input : inputs) input.value = input.value.converted(input.value.type());
  return inputs;
}

}  // namespace graft
