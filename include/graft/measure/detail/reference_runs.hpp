#pragma once

#include <graft/core/progress.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/measure/detail/original_model.hpp>
#include <graft/measure/made_up.hpp>
#include <graft/measure/runnable.hpp>
#include <graft/ops/carry.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graft::detail {

/// One run of the original model.
struct reference_run {
  sample given;
  named_tensors inputs;  ///< With the carried state.
  std::size_t number;
  bool made_up;
  original_model::result found = {};
};

/// Decides which runs a check makes, and makes them on the original model. Every walk makes the same ones.
class reference_runs {
 public:
  /// Returns false to end the walk.
  using visitor = function_ref<bool(const reference_run&)>;

  reference_runs(runnable original, model_interface ports, compare_options options)
      : original_{std::move(original)},
        ports_{std::move(ports)},
        options_{std::move(options)},
        fresh_state_{ports_, options_.carries} {}

  [[nodiscard]] const runnable& original() const { return original_.get(); }
  [[nodiscard]] const model_interface& ports() const { return ports_; }
  [[nodiscard]] const compare_options& options() const { return options_; }
  [[nodiscard]] const carried_state& fresh_state() const { return fresh_state_; }

  /// Returns why it could not make every run, if it could not. Samples that do not fit the model are an
  /// error.
  std::string walk(visitor visit) {
    const progress_stage stage{"comparing"};
    try {
      original_.start(options_);
    } catch (const error& e) {
      return e.what();
    }
    state_ = fresh_state_;
    made_ = 0;
    const sample_source::reader read = options_.samples.read();
    for (std::optional<sample> next = read(); next; next = read(), ++made_) {
      stage.reach(next->position);
      reference_run run = prepare(std::move(*next), made_);
      complete(run, work_meter::unlimited);
      if (!run.found.refusal.empty()) return text(run.given.origin, ": ", run.found.refusal);
      if (made_ == 0) note_first_sample(run);
      if (!visit(run)) return {};
    }
    require(made_ > 0 || !options_.samples, "there are no samples");
    const std::size_t samples = made_;
    if (samples > 0 && !options_.lossless) return {};
    std::string why_not_run = walk_made_up(visit, stage);
    if (why_not_run.empty() || samples == 0) return why_not_run;
    return samples >= wanted_runs() ? "" : text("fewer than ", wanted_runs(), " runs: ", why_not_run);
  }

 private:
  using shapes = made_up_inputs::shapes;

  /// What runs beyond the necessary ones may cost, for varying the sizes and again for repeating them.
  static constexpr double spare_work = 4e8;
  static constexpr std::size_t most_variations = 64;

  [[nodiscard]] std::size_t wanted_runs() const { return options_.min_runs.value_or(8); }

  reference_run prepare(sample given, std::size_t number) const {
    try {
      named_tensors inputs = state_.inputs_for(given);
      check_inputs(ports_.inputs, inputs);
      return {std::move(given), std::move(inputs), number, false};
    } catch (const error& e) {
      throw e.in_stage(given.origin).of_kind(fault::samples);
    }
  }

  void complete(reference_run& run, double most_work) {
    run.found = original_.recall(run.inputs, run.number, most_work);
    if (run.found.refusal.empty()) state_.keep(run.found.outputs);
  }

  void note_first_sample(const reference_run& run) {
    first_sample_ = run.inputs;
    usual_work_ = run.found.work;
  }

  reference_run made_up_run(const shapes& sizes, std::size_t number, bool continues, double most_work) {
    sample given{maker_->make(sizes, number), continues, "made-up inputs"};
    named_tensors inputs = state_.inputs_for(given);
    reference_run run{std::move(given), std::move(inputs), number, true};
    complete(run, most_work);
    return run;
  }

  std::string walk_made_up(visitor visit, const progress_stage& stage) {
    if (!shapes_ && why_no_made_up_inputs_.empty()) choose_shapes(made_);
    if (!shapes_) return why_no_made_up_inputs_;
    bool goes_on = true;
    const auto visit_next = [&](const reference_run& run) { return goes_on = visit(run); };
    std::size_t number = made_;
    std::string why_not_run = repeat_sizes(number, visit_next, stage);
    if (goes_on && options_.lossless) vary_sizes(number, visit_next);
    return why_not_run;
  }

  /// Each scalar has to take all its values, and the other runs are made as far as they are cheap. A model
  /// may refuse some made-up values, so those runs are left out.
  std::string repeat_sizes(std::size_t& number, visitor visit, const progress_stage& stage) {
    const bool has_inputs = !maker_->ports().empty();
    const std::size_t enough = has_inputs ? wanted_runs() : 1;
    const std::size_t cycled =
        made_ >= enough ? made_ : made_ + (made_ > 0 && maker_->period() == 1 ? 0 : maker_->period());
    const std::size_t needed = options_.min_runs ? std::max(cycled, enough) : cycled;
    const std::size_t wanted = std::max(needed, enough);
    std::string refusal;
    bool continues = false;
    double spare = spare_work;
    for (const std::size_t last = number + 4 * wanted; made_ < wanted && number < last; ++number) {
      stage.reach(made_, wanted);
      const bool is_needed = made_ < needed;
      if (!is_needed && usual_work_ > spare) break;
      const reference_run run =
          made_up_run(*shapes_, number, continues, is_needed ? work_meter::unlimited : spare);
      spare -= is_needed ? 0 : run.found.work;
      continues = run.found.refusal.empty();
      if (!continues) {
        refusal = run.found.refusal;
        if (run.found.is_past_limit) break;
      } else if (++made_; !visit(run)) {
        return {};
      }
    }
    ++number;
    return made_ >= needed ? "" : text("the model took only ", made_, " of the made-up inputs: ", refusal);
  }

  /// Rules reason about sizes, so the check assumes nothing of them but that the original takes them.
  void vary_sizes(std::size_t number, visitor visit) {
    double spare = spare_work;
    for (const shapes& sizes : maker_->variations(*shapes_, most_variations)) {
      if (usual_work_ * relative_size(sizes) > spare) continue;
      const reference_run run = made_up_run(sizes, number++, false, spare);
      spare -= run.found.work;
      if (run.found.is_past_limit) return;
      if (run.found.refusal.empty() && !run.found.copied_by_accident && !visit(run)) return;
    }
  }

  /// By how much the input that changed has grown.
  [[nodiscard]] double relative_size(const shapes& sizes) const {
    const auto [varied, usual] = std::mismatch(sizes.begin(), sizes.end(), shapes_->begin());
    return static_cast<double>(element_count(*varied)) /
           std::max(1.0, static_cast<double>(element_count(*usual)));
  }

  /// Those of the first sample are known to work. Otherwise it takes the first shapes that leave no output
  /// empty, or failing that the first that run at all.
  void choose_shapes(std::size_t first) try {
    constexpr std::size_t most_empty_tries = 4;
    maker_.emplace(original().source, ports_.inputs, options_.seed);
    if (first > 0) {
      name_index sampled{first_sample_};
      shapes sizes;
      for (const interface_port& port : maker_->ports())
        sizes.push_back(sampled.find(port.name, sizes.size())->value.shape());
      shapes_ = std::move(sizes);
      return;
    }
    std::string first_refusal = "they would be too large";
    std::size_t empty_tries = 0;
    const std::vector<shapes> candidates = maker_->candidate_shapes();
    for (const shapes& candidate : candidates) {
      const auto [number, found] = probe(candidate);
      if (!found.refusal.empty()) {
        if (&candidate == candidates.data() || found.is_past_limit) first_refusal = found.refusal;
        if (found.is_past_limit) break;
        continue;
      }
      const bool full =
          std::ranges::none_of(found.outputs, [](const named_tensor& out) { return out.value.size() == 0; });
      if (full || !shapes_) {
        shapes_ = candidate;
        usual_work_ = found.work;
      }
      if (full) original_.remember(number, found);
      if (full || ++empty_tries == most_empty_tries) return;
    }
    if (!shapes_) why_no_made_up_inputs_ = text("the model refuses made-up inputs: ", first_refusal);
  } catch (const error& e) {
    why_no_made_up_inputs_ = e.what();
  }

  /// The first run at these shapes that the model takes, of as many as its scalars have values.
  std::pair<std::size_t, original_model::result> probe(const shapes& candidate) {
    for (std::size_t number = 0;; ++number) {
      original_model::result found = original_.evaluate(maker_->make(candidate, number), number);
      if (found.refusal.empty() || found.is_past_limit || number + 1 >= 2 * maker_->period() - 1)
        return {number, std::move(found)};
    }
  }

  original_model original_;
  model_interface ports_;
  compare_options options_;
  carried_state fresh_state_;

  carried_state state_;
  std::size_t made_ = 0;  ///< The runs of this walk so far, at the usual sizes.

  named_tensors first_sample_;
  double usual_work_ = 0;  ///< Of the first run.
  std::optional<made_up_inputs> maker_;
  std::optional<shapes> shapes_;
  std::string why_no_made_up_inputs_;
};

}  // namespace graft::detail
