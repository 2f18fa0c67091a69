#include "calibrate_job.hpp"

#include <graft/quantize.hpp>

#include "numbers.hpp"

namespace graft::jobs {
namespace {

quant::shard parse_shard(std::string_view spelled) {
  const auto numbers = parse_list<std::size_t>(spelled, "/");
  if (!numbers || numbers->size() != 2 || numbers->front() >= numbers->back())
    throw usage_error{text("--shard takes I/N with I from 0 to N - 1, not '", spelled, '\'')};
  return {.index = numbers->front(), .count = numbers->back()};
}

}  // namespace

void calibrate_job::declare(option_list& options) {
  options.option("--shard", "I/N", shard_, "Take every Nth sample, from number I; the first is 0");
  options.repeated("--exclude", "GLOB", exclude_, "As it will be given to quantize");
  rules_.declare(options);
  data.declare(options);
}

void calibrate_job::check_usage() const {
  if (!data.has_data()) throw usage_error{"--data is required"};
  if (shard_) parse_shard(*shard_);
}

quant::statistics calibrate_job::run(const model& m, const std::string& name, const context& shared) const {
  const quantize_options options{.exclude = exclude_,
                                 .rules = rules_.open(shared),
                                 .checking = data.open(interface_of(m), shared, true),
                                 .pool = &shared.pool,
                                 .diagnostics = shared.diagnostics};
  try {
    quant::statistics seen =
        gather_statistics(m, options, shard_ ? parse_shard(*shard_) : quant::shard{}, own().rewrites);
    if (seen.samples == 0)
      emit(shared.diagnostics, {severity::warning, "calibrating", "this shard has no samples"});
    return seen;
  } catch (const error& e) {
    throw e.stage() == "calibrating" ? e.in_stage("calibrating " + name) : e;
  }
}

}  // namespace graft::jobs
