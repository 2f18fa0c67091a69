#include "compress_job.hpp"

#include <graft/compress.hpp>
#include <graft/report/page.hpp>

#include "error_stage.hpp"
#include "reports.hpp"

namespace graft::jobs {
namespace {

json describe(const compress_report& report) {
  json tensors = json::array();
  for (const compressed_tensor& t : report.tensors) {
    json object = to_json(t);
    object.set("bits_per_weight", t.bits_per_weight());
    object.set("step", t.step);
    object.set("error", t.error);
    tensors.append(object);
  }
  json object = to_json(report.rewrites);
  object.set("tensors", tensors);
  object.set("bits_per_weight", report.bits_per_weight());
  object.set("bytes_before", report.bytes_before);
  object.set("bytes_after", report.bytes_after);
  object.set("ratio", report.ratio());
  object.set("held_out_sqnr", report.held_out_sqnr);
  object.set("check", to_json(report.moved, report.check));
  return object;
}

compress_result compress_naming(const model& m, const std::string& name, const compress_options& options) {
  try {
    return compress(m, options);
  } catch (const error& e) {
    throw e.stage() == "compressing" ? e.in_stage("compressing " + name) : while_compiling(name, e);
  }
}

}  // namespace

void compress_job::declare(option_list& options) {
  options.option("--error", "E", error_, "The relative error of each weight (default: 0.02)");
  options.option("--ratio", "R", ratio_, "Make the file this many times smaller; best with --data");
  options.option("--min-sqnr", "DB", min_sqnr_,
                 "Make the smallest file whose outputs meet this, or with another goal fail under it; "
                 "needs --data, unless it is 0 for no bound");
  options.option("--closed-form", "K", closed_form_,
                 "Take each step from the weight's norm; a larger K is finer");
  options.option("--tolerance", "T", tolerance_, "For --error and --closed-form (default: 0.01)");
  options.count("--iterations", 1, 10'000, iterations_,
                "The most steps that --error tries on a weight (default: 100)");
  options.repeated("--exclude", "GLOB", exclude_, "Leave these weights, or those of these nodes, as floats");
  options.flag("--strip", strip_, "Leave out the graph that export needs, and all names of nodes");
  options.flag("--no-check", no_check_, "Do not run the program to see how far its outputs moved");
  rules_.declare(options);
  data.declare(options);
}

made_program compress_job::run(const model& m, const std::string& name, const context& shared) const {
  const compress_options options = options_for(m, shared);
  const compress_result made = compress_naming(m, name, options);
  const auto draft = [=, how = options.checking](const std::string& output, std::size_t /*bytes*/,
                                                 thread_pool& pool) {
    return page::of_compressing({name, m}, {output, made.compressed}, made.report, on_pool(how, pool));
  };
  return {made.compressed,
          {.text = to_string(made.report),
           .object = describe(made.report),
           .doubt = no_check_ ? "" : doubt_in(made.report.check),
           .page = draft}};
}

void compress_job::check_usage() const {
  const auto need = [](bool condition, const char* message) {
    if (!condition) throw usage_error{message};
  };
  int goals = 0;
  for (const std::optional<double>& given : {error_, ratio_, closed_form_}) goals += given ? 1 : 0;
  need(goals <= 1, "give only one of --error, --ratio and --closed-form");
  need(!error_ || (*error_ > 0 && *error_ < 1), "--error must be between 0 and 1");
  need(ratio_.value_or(1) > 0, "--ratio must be positive");
  need(closed_form_.value_or(1) > 0, "--closed-form must be positive");
  need(tolerance_.value_or(0) >= 0, "--tolerance cannot be negative");
  need(!tolerance_ || !allocates(), "--tolerance is only for --error and --closed-form");
  need(iterations_ == 0 || (!allocates() && !closed_form_), "--iterations is only for --error");
  need(!has_bound() || data.has_data(), "--min-sqnr needs --data");
  need(!has_bound() || !no_check_, "--min-sqnr cannot go with --no-check");
  need(!no_check_ || !data.has_data() || ratio_,
       "here --data is only for the check, which --no-check switches off");
}

decltype(compress_options::aim) compress_job::aim() const {
  if (ratio_) return goal::ratio{*ratio_};
  if (aims_at_sqnr()) return goal::min_sqnr{*min_sqnr_};
  if (closed_form_)
    return goal::closed_form{*closed_form_, tolerance_.value_or(goal::closed_form{}.tolerance)};
  const goal::error usual;
  return goal::error{error_.value_or(usual.relative), tolerance_.value_or(usual.tolerance),
                     iterations_ != 0 ? iterations_ : usual.max_iterations};
}

compress_options compress_job::options_for(const model& m, const context& shared) const {
  compress_options options{.aim = aim(),
                           .exclude = exclude_,
                           .compiling = extended({.keep = strip_ ? debug_info::none : debug_info::source}),
                           .check = !no_check_,
                           .min_sqnr = aims_at_sqnr() ? std::nullopt : min_sqnr_,
                           .checking = data.open(interface_of(m), shared, allocates())};
  options.compiling.passes.rules = rules_.open(shared, listed_rules());
  options.compiling.passes.diagnostics = [&shared](const diagnostic& message) {
    if (message.level == severity::warning || message.stage == "compressing")
      emit(shared.diagnostics, message);
  };
  return options;
}

}  // namespace graft::jobs
