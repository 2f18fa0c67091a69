#pragma once

#include <graft/core/progress.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/ir/infer.hpp>
#include <graft/measure/carry.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/measure/detail/check_limits.hpp>
#include <graft/measure/detail/ties.hpp>
#include <graft/measure/made_up.hpp>
#include <graft/measure/runnable.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graft::detail {

/// A copy that knows its shapes, which a loop of no trips needs for its outputs.
inline runnable ready_to_run(runnable r) {
  ir::infer_shapes(r.source.graph());
  return r;
}

/// One run of the original model.
struct reference_run {
  sample given;
  named_tensors inputs;  ///< With the carried state.
  std::size_t number;
  bool made_up;
  named_tensors outputs = {};
  std::vector<tie_operand> tie_operands = {};
};

/// Decides which runs a check makes, and makes them on the original model. It remembers their results up to a
/// budget, so a second walk usually costs nothing.
class reference_runs {
 public:
  /// Returns false to end the walk.
  using visitor = function_ref<bool(const reference_run&)>;

  reference_runs(runnable original, model_interface ports, compare_options options)
      : original_{ready_to_run(std::move(original))},
        ports_{std::move(ports)},
        options_{std::move(options)},
        fresh_state_{ports_, options_.carries} {}

  [[nodiscard]] const model& original() const { return original_.source; }
  [[nodiscard]] const compare_options& options() const { return options_; }
  [[nodiscard]] const carried_state& fresh_state() const { return fresh_state_; }

  /// Returns why it could not make every run, if it could not. Samples that do not fit the model are an
  /// error.
  std::string walk(visitor visit) {
    const progress_stage stage{"comparing"};
    try {
      evaluator_options how{.pool = options_.pool, .seed = options_.seed};
      if (options_.lossless)
        how.on_operands = [this](const ir::node& n, std::span<tensor> operands) {
          record_tie_operands(n, operands, recording_);
        };
      if (!run_)
        run_ = options_.samples ? original_.start(std::move(how))
                                : start_within_limits(original_, std::move(how));
    } catch (const error& e) {
      return e.what();
    }
    state_ = fresh_state_;
    std::size_t count = 0;
    const sample_source::reader read = options_.samples.read();
    for (std::optional<sample> next = read(); next; next = read(), ++count) {
      stage.reach(next->position);
      reference_run run = prepare(std::move(*next), count);
      if (count == 0) sample_inputs_ = run.inputs;
      if (const std::string refusal = complete(run).refusal; !refusal.empty())
        return text(run.given.origin, ": ", refusal);
      if (!visit(run)) return {};
    }
    require(count > 0 || !options_.samples, "there are no samples");
    if (count > 0 && (!options_.lossless || count >= options_.min_runs)) return {};
    const std::string obstacle = walk_made_up(count, visit, stage);
    return obstacle.empty() || count == 0 ? obstacle
                                          : text("fewer than ", options_.min_runs, " runs: ", obstacle);
  }

 private:
  static constexpr std::size_t memory_budget = std::size_t{64} << 20U;

  struct result {
    named_tensors outputs = {};
    std::vector<tie_operand> tie_operands = {};
    std::string refusal = {};
    bool is_past_limit = false;
  };

  reference_run prepare(sample given, std::size_t number) const {
    try {
      named_tensors inputs = state_.inputs_for(given);
      check_inputs(ports_.inputs, inputs);
      return {std::move(given), std::move(inputs), number, false};
    } catch (const error& e) {
      throw e.in_stage(given.origin);
    }
  }

  result evaluate(const named_tensors& inputs, std::size_t number) {
    recording_.clear();
    try {
      named_tensors outputs = run_(inputs, number);
      return {std::move(outputs), std::move(recording_)};
    } catch (const error& e) {
      return {.refusal = e.what(), .is_past_limit = e.is_past_limit()};
    }
  }

  void remember(std::size_t number, const result& found) {
    constexpr std::size_t overhead = 256;
    std::size_t bytes = overhead;
    for (const named_tensor& output : found.outputs) bytes += output.value.bytes().size() + overhead;
    for (const tie_operand& operand : found.tie_operands) bytes += operand.value.bytes().size() + overhead;
    if (remembered_bytes_ + bytes > memory_budget) return;
    remembered_bytes_ += bytes;
    remembered_[number] = found;
  }

  /// Moves the outputs into `run`. What is left says why the model refuses the inputs, if it does.
  result complete(reference_run& run) {
    const auto known = remembered_.find(run.number);
    result found = known != remembered_.end() ? known->second : evaluate(run.inputs, run.number);
    if (known == remembered_.end()) remember(run.number, found);
    run.outputs = std::move(found.outputs);
    run.tie_operands = std::move(found.tie_operands);
    if (found.refusal.empty()) state_.keep(run.outputs);
    return found;
  }

  /// A model may refuse some made-up values, such as one of a scalar's, so those runs are left out.
  std::string walk_made_up(std::size_t first, visitor visit, const progress_stage& stage) {
    if (!shapes_ && made_up_obstacle_.empty()) choose_shapes(first);
    if (!shapes_) return made_up_obstacle_;
    const std::size_t wanted =
        maker_->ports().empty() ? 1 : std::max(options_.min_runs - first, maker_->period());
    std::size_t made = 0;
    std::string refusal;
    bool continues = false;
    for (std::size_t number = first; made < wanted && number < first + 4 * wanted; ++number) {
      stage.reach(first + made, first + wanted);
      sample given{maker_->make(*shapes_, number), continues, "made-up inputs"};
      named_tensors inputs = state_.inputs_for(given);
      reference_run run{std::move(given), std::move(inputs), number, true};
      const result found = complete(run);
      continues = found.refusal.empty();
      if (!continues) {
        refusal = found.refusal;
        if (found.is_past_limit) break;
      } else if (++made; !visit(run)) {
        return {};
      }
    }
    return made == wanted ? "" : text("the model took only ", made, " of the made-up inputs: ", refusal);
  }

  /// Takes the first shapes that leave no output empty, or failing that the first that run at all.
  void choose_shapes(std::size_t first) {
    constexpr std::size_t most_empty_tries = 4;
    try {
      maker_.emplace(original_.source, ports_.inputs, options_.seed);
      std::string first_refusal = "they would be too large";
      std::size_t empty_tries = 0;
      const std::vector<made_up_inputs::shapes> candidates = candidate_shapes();
      for (const made_up_inputs::shapes& candidate : candidates) {
        const auto [number, found] = probe(candidate, first);
        if (!found.refusal.empty()) {
          if (&candidate == candidates.data() || found.is_past_limit) first_refusal = found.refusal;
          if (found.is_past_limit) break;
          continue;
        }
        const bool full = std::none_of(found.outputs.begin(), found.outputs.end(),
                                       [](const named_tensor& output) { return output.value.size() == 0; });
        if (full || !shapes_) shapes_ = candidate;
        if (full) remember(number, found);
        if (full || ++empty_tries == most_empty_tries) return;
      }
      if (!shapes_) made_up_obstacle_ = text("the model refuses made-up inputs: ", first_refusal);
    } catch (const error& e) {
      made_up_obstacle_ = e.what();
    }
  }

  /// The first run at these shapes that the model takes, of as many as its scalars have values.
  std::pair<std::size_t, result> probe(const made_up_inputs::shapes& candidate, std::size_t first) {
    for (std::size_t number = first;; ++number) {
      result found = evaluate(maker_->make(candidate, number), number);
      if (found.refusal.empty() || found.is_past_limit || number + 1 >= first + 2 * maker_->period() - 1)
        return {number, std::move(found)};
    }
  }

  /// Those of the first sample, if there is one, are known to work.
  [[nodiscard]] std::vector<made_up_inputs::shapes> candidate_shapes() const {
    std::vector<made_up_inputs::shapes> candidates = maker_->candidate_shapes();
    if (sample_inputs_.empty()) return candidates;
    made_up_inputs::shapes as_sampled;
    for (const interface_port& port : maker_->ports())
      as_sampled.push_back(find_named(sample_inputs_, port.name)->value.shape());
    candidates.insert(candidates.begin(), std::move(as_sampled));
    return candidates;
  }

  runnable original_;
  model_interface ports_;
  compare_options options_;
  carried_state fresh_state_;

  run_function run_;
  carried_state state_;
  std::vector<tie_operand> recording_;
  std::map<std::size_t, result> remembered_;  ///< By run number.
  std::size_t remembered_bytes_ = 0;

  named_tensors sample_inputs_;
  std::optional<made_up_inputs> maker_;
  std::optional<made_up_inputs::shapes> shapes_;
  std::string made_up_obstacle_;
};

}  // namespace graft::detail
