#include "compare_job.hpp"

#include <graft/lower/runnable.hpp>
#include <graft/measure/compare.hpp>

#include <variant>

#include "reports.hpp"

namespace graft::jobs {

void compare_job::declare(option_list& options) {
  options.option("--min-sqnr", "DB", min_sqnr_, "Fail if an output is under this many dB; needs --data");
  data.declare(options);
  device_.declare(options);
}

void compare_job::check_usage() const {
  if (min_sqnr_ && !data.has_data()) throw usage_error{"--min-sqnr needs --data"};
}

outcome compare_job::run(const page::subject& first, const page::subject& second,
                         const context& shared) const {
  if (std::holds_alternative<program>(first.contents) && std::holds_alternative<program>(second.contents))
    device_.require_unused(first.path);
  const runnable reference = open(first, shared);
  const runnable candidate = open(second, shared);
  const compare_options how = data.open(common_interface(reference.source, candidate.source), shared);
  const comparison found = compare(reference, candidate, how);
  const verdict check = judge_measurement(found, min_sqnr_);

  outcome result{found.runs.count > 0 ? to_string(found) : "", to_json(found), true};
  result.object.set("status", to_string(check));
  if (check.failed())
    result.failure = text("comparing ", first.path, " with ", second.path, ": ", joined(check.failures));
  result.page = [=](const std::string& /*output*/, std::size_t /*bytes*/, thread_pool& pool) {
    return page::of_comparing(first, second, found, check, on_pool(how, pool));
  };
  return result;
}

/// Without rewrites, as a wrong one would spoil both sides alike.
runnable compare_job::open(const page::subject& side, const context& shared) const {
  if (const program* p = std::get_if<program>(&side.contents)) return runnable_of(*p);
  compile_options options = device_.open(shared);
  options.optimize = false;
  options.passes.rewrites = {};
  options.passes.widen_halves = false;
  return compiled(std::get<model>(side.contents), options);
}

}  // namespace graft::jobs
