#include "measurements.hpp"

#include <graft/core/progress.hpp>
#include <graft/lower/compile.hpp>
#include <graft/measure/compare_layers.hpp>
#include <graft/measure/comparison.hpp>
#include <graft/simd/isa.hpp>

#include <algorithm>

#include "../extended.hpp"
#include "../timing.hpp"
#include "figures.hpp"

namespace graft::cli::page {
namespace {

program as_program(const model_or_program& either, thread_pool* pool) {
  if (const program* made = std::get_if<program>(&either)) return *made;
  compile_options options = extended({.keep = debug_info::names});
  options.passes.rules.pool = pool;
  return compile(std::get<model>(either), options);
}

model as_model(const model_or_program& either, thread_pool* pool) {
  const program* made = std::get_if<program>(&either);
  if (made == nullptr) return std::get<model>(either);
  require(!made->listing().source.graph.empty(), "a program was stripped, so its layers have no names");
  return export_extended(*made, pool);
}

double time_one_run(session& running, const named_tensors& inputs) {
  const stopwatch one;
  running.run(inputs);
  return one.ms();
}

}  // namespace

speeds time_both(const model_or_program& before, const model_or_program& after,
                 const compare_options& how) try {
  const progress_stage stage{"timing"};
  const program first_program = as_program(before, how.pool);
  const program second_program = as_program(after, how.pool);
  session first{first_program, {.pool = how.pool, .seed = how.seed}};
  session second{second_program, {.pool = how.pool, .seed = how.seed}};
  const named_tensors inputs = inputs_to_time(second_program, second, how);
  first.run(inputs);
  second.run(inputs);

  std::vector<double> first_times;
  std::vector<double> second_times;
  run_tally tally;
  for (const stopwatch all; tally.count < 5 || (all.ms() < 1000 && tally.count < 200); tally.add(inputs)) {
    allow_cancelling();
    first_times.push_back(time_one_run(first, inputs));
    second_times.push_back(time_one_run(second, inputs));
  }
  return {median(first_times), median(second_times),
          text("Graft's runtime with ", isa(), " on ", counted(how.pool->size(), "thread"),
               ". The median of ", tally, how.samples ? "." : ", made up.")};
} catch (const error& e) {
  return {.obstacle = e.what()};
}

layer_comparison look_inside(const model_or_program& before, const model_or_program& after,
                             const compare_options& how, const layer_options& options) try {
  const model reference = as_model(before, how.pool);
  layer_comparison found = compare_layers(reference, as_model(after, how.pool), how, options);
  name_index outputs{reference.graph().output_ports()};
  const auto is_output = [&](const compared_layer& layer) { return outputs.find(layer.name, 0) != nullptr; };
  const bool has_inner_values = found.unpaired + found.reshaped > 0;
  if (found.obstacle.empty() &&
      (found.layers.empty() ||
       (has_inner_values && std::all_of(found.layers.begin(), found.layers.end(), is_output))))
    found.obstacle =
        "apart from outputs, the two main graphs have no float values of the same name and shape";
  return found;
} catch (const error& e) {
  return {.obstacle = e.what()};
}

}  // namespace graft::cli::page
