#pragma once

#include <graft/core/progress.hpp>
#include <graft/core/text.hpp>
#include <graft/ir/model.hpp>
#include <graft/lower/compile.hpp>
#include <graft/lower/timing.hpp>
#include <graft/measure/compare_layers.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/measure/comparison.hpp>
#include <graft/report/detail/figures.hpp>
#include <graft/report/detail/findings.hpp>
#include <graft/report/page.hpp>
#include <graft/runtime/program.hpp>
#include <graft/simd/isa.hpp>

#include <algorithm>
#include <variant>
#include <vector>

// The runs that are made only for a page. What keeps them from being made is part of the result.
namespace graft::page::detail {

inline program as_program(const model_or_program& either, const extensions& own, thread_pool* pool) {
  if (const program* made = std::get_if<program>(&either)) return *made;
  compile_options options = own.added_to({.keep = debug_info::names});
  options.passes.rules.pool = pool;
  return compile(std::get<model>(either), options);
}

inline model as_model(const model_or_program& either, const extensions& own, thread_pool* pool) {
  const program* made = std::get_if<program>(&either);
  if (made == nullptr) return std::get<model>(either);
  require(!made->listing().source.graph.empty(), "a program was stripped, so its layers have no names");
  return export_model(*made, {.operators = own.operators, .pool = pool});
}

inline double time_one_run(session& running, const named_tensors& inputs) {
  const stopwatch one;
  running.run(inputs);
  return one.ms();
}

/// Compiles ONNX and runs the two in turn, so that other work on the machine slows both
/// alike.
inline speeds time_both(const model_or_program& before, const model_or_program& after, const extensions& own,
                        const compare_options& how) try {
  const progress_stage stage{"timing"};
  const program first_program = as_program(before, own, how.pool);
  const program second_program = as_program(after, own, how.pool);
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
          text("Graft's runtime with ", isa(), " on ",
               counted(how.pool != nullptr ? how.pool->size() : 1, "thread"), ". The median of ", tally,
               how.samples ? "." : ", made up.")};
} catch (const error& e) {
  return {.why_not_run = e.what()};
}

/// Programs are compared by the graphs that they were made from.
inline layer_comparison look_inside(const model_or_program& before, const model_or_program& after,
                                    const extensions& own, const compare_options& how,
                                    const layer_options& options) try {
  const model reference = as_model(before, own, how.pool);
  layer_comparison found = compare_layers(reference, as_model(after, own, how.pool), how, options);
  name_index outputs{reference.graph().output_ports()};
  const auto is_output = [&](const compared_layer& layer) { return outputs.find(layer.name, 0) != nullptr; };
  const bool has_inner_values = found.unpaired + found.reshaped > 0;
  if (found.why_not_run.empty() &&
      (found.layers.empty() ||
       (has_inner_values && std::all_of(found.layers.begin(), found.layers.end(), is_output))))
    found.why_not_run =
        "apart from outputs, the two main graphs have no float values of the same name and shape";
  return found;
} catch (const error& e) {
  return {.why_not_run = e.what()};
}

}  // namespace graft::page::detail
