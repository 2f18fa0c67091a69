#include "compile_job.hpp"

#include <graft/passes/instruments.hpp>

#include "error_stage.hpp"
#include "reports.hpp"

namespace graft::jobs {
namespace {

void add_timings(outcome& result, const pass_timer& timer) {
  json passes = json::array();
  for (const pass_timer::timing& t : timer.timings())
    passes.append(json::object({{"name", t.name}, {"depth", t.depth}, {"ms", t.time.count() * 1000}}));
  result.object.set("passes", passes);
  result.text.insert(0, to_string(timer));
}

}  // namespace

void compile_job::declare(option_list& options) {
  options.flag("--no-check", no_check_, "Do not run the model and the program to compare their outputs");
  options.option("--function", "NAME", function_, "Compile only this local function");
  options.option("--save-graphs", "FOLDER", graph_folder_, "Write the graph as text after each pass");
  options.flag("--time-passes", time_passes_, "List the time of each pass and stage");
  compiling_.declare(options);
  data.declare(options);
}

void compile_job::check_usage() const {
  if (no_check_ && data.has_data())
    throw usage_error{"--data is only for the check, which --no-check switches off"};
}

made_program compile_job::run(model m, const std::string& name, const context& shared) const {
  compile_options options = compiling_.open(shared);
  std::optional<graph_saver> saver;
  pass_timer timer;
  if (graph_folder_) options.passes.instruments.push_back(&saver.emplace(*graph_folder_));
  if (time_passes_) options.passes.instruments.push_back(&timer);
  const program made = compile_naming(m, name, options);

  const program_check checked = check(m, made, options, shared);
  const plan_summary plan = summarize(made.listing());
  outcome result{
      text(to_string(plan), no_check_ ? "not checked: the check was switched off\n"
                                      : text(checked.moved, "Check: ", checked.check.explained(), '\n')),
      json::object({{"plan", to_json(plan)}, {"check", to_json(checked.moved, checked.check)}})};
  if (!no_check_) result.doubt = doubt_in(checked.check);
  if (time_passes_) add_timings(result, timer);
  if (checked.check.failed()) result.failure = text("compiling ", name, ": ", joined(checked.check.failures));
  return {made, result};
}

program compile_job::compile_naming(model& m, const std::string& name, const compile_options& options) const {
  try {
    if (function_) m = extract_function(std::move(m), *function_);
    return compile(m, options);
  } catch (const error& e) {
    throw while_compiling(name, e);
  }
}

program_check compile_job::check(const model& m, const program& made, const compile_options& options,
                                 const context& shared) const {
  const std::string off = "the check was switched off";
  compare_options checking = data.open(made.ports(), shared);
  if (no_check_) return {{.why_not_run = off}, {.unchecked = {off}}};
  checking.lossless = options.passes.precision == element_type::float32;
  return check_program(m, made, checking);
}

}  // namespace graft::jobs
