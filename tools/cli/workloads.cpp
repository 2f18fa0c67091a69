#include "workloads.hpp"

#include <graft/lower/timing.hpp>
#include <graft/measure/comparison.hpp>

#include <utility>

#include "../jobs/reports.hpp"

namespace graft::cli {

whole_runs::whole_runs(const program& p, const compare_options& how)
    : program_{p},
      how_{how},
      unobserved_{std::make_shared<session>(p, session_options{.pool = how.pool, .seed = how.seed})} {}

std::function<void()> whole_runs::start(kernel_times::observer on_step) {
  if (!inputs_) inputs_ = inputs_to_time(program_, *unobserved_, how_);
  const std::shared_ptr<session> running =
      on_step ? std::make_shared<session>(
                    program_,
                    session_options{.pool = how_.pool, .seed = how_.seed, .on_step = std::move(on_step)})
              : std::move(unobserved_);
  return [running, inputs = *inputs_] { running->run(inputs); };
}

std::string whole_runs::describe(std::size_t runs, json& object) const {
  run_tally tally;
  for (std::size_t i = 0; i < runs; ++i) tally.add(inputs_.value());
  add_runs(object, tally);
  return text(tally);
}

decoding::decoding(const program& p, const compare_options& how, settings wanted)
    : program_{p}, how_{how}, wanted_{wanted} {
  const decoder_session loaded{p, {.pool = how.pool}};
}

std::function<void()> decoding::start(kernel_times::observer on_step) {
  const auto is_timed = std::make_shared<bool>(false);
  decoder_options options{.pool = how_.pool, .half_cache = wanted_.half_cache};
  if (on_step) {
    options.on_step = [is_timed, on_step = std::move(on_step)](const step_report& report) {
      if (*is_timed) on_step(report);
    };
  }
  const auto running = std::make_shared<decoder_session>(program_, std::move(options));
  running->set_inputs(constant_inputs_to_time(program_.ports(), how_));
  if (wanted_.past > 0) running->feed(tokens_to_time(wanted_.past));
  *is_timed = true;
  // Consecutive runs differ in length, as they do in use, so that none finds its masks ready.
  return
      [running, past = wanted_.past, tokens = tokens_to_time(wanted_.tokens), is_shorter = false]() mutable {
        is_shorter = !is_shorter;
        running->rewind(is_shorter && past > 0 ? past - 1 : past);
        running->feed(tokens);
      };
}

std::string decoding::describe(std::size_t runs, json& object) const {
  object.set("runs", runs);
  object.set("past", wanted_.past);
  object.set("tokens", wanted_.tokens);
  return text(runs, runs == 1 ? " run of " : " runs of ", wanted_.tokens,
              wanted_.tokens == 1 ? " token" : " tokens", " after ", wanted_.past);
}

}  // namespace graft::cli
