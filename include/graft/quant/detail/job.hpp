#pragma once

#include <graft/lower/runnable.hpp>
#include <graft/measure/compare.hpp>
#include <graft/measure/detail/decisions.hpp>
#include <graft/measure/detail/judging.hpp>
#include <graft/quant/annotate.hpp>
#include <graft/quant/calibrate.hpp>
#include <graft/quant/collect.hpp>
#include <graft/quant/detail/acceptance.hpp>
#include <graft/quant/detail/plan.hpp>
#include <graft/quant/detail/referee.hpp>
#include <graft/quant/matmul_nbits.hpp>
#include <graft/quant/partition.hpp>
#include <graft/quant/rescale.hpp>

#include <algorithm>
#include <limits>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

namespace graft::quant::detail {

/// One model's way from floats to integers.
template <class Lazy>
class job {
 public:
  job(model rewritten, const request& asked) : asked_{asked}, best_{std::move(rewritten)} {
    if (asked.data.samples) samples_ = split_samples(sample_set{asked.data});
    require(!asked.is_bound || how().dynamic || samples_->held_out,
            "a minimum SQNR needs at least two different samples, as it is met only on those that "
            "calibration did not see");
  }

  result run() && {
    partition(best_.calibrated, how());
    show("partition", best_.calibrated);
    annotate(best_.calibrated, how());
    show("annotate", best_.calibrated);
    calibrate_weights(best_.calibrated, how(), pool());
    if (!how().dynamic) calibrate_and_improve();
    show("calibrate", best_.calibrated);
    if (asked_.goal) meet(*asked_.goal);

    const plan decided = best_.tidied();
    result made = build<Lazy>(decided, asked_, pool(), asked_.with.simulate);
    show("realize", made.quantized);
    if (asked_.check) made.moved = check(made.quantized);
    if (asked_.check && samples_) {
      if (std::optional<model> fused = with_nbits_rounding(made.quantized))
        made.moved_when_fused = examiner().compare(*std::move(fused));
    }
    describe_nodes(decided);
    made.activations = std::move(report_);
    return made;
  }

 private:
  /// A step has to gain this many dB.
  static constexpr double measurable = 0.05;
  /// Or this many, if it risks saturating on rare inputs, which a few samples do not show.
  static constexpr double convincing = 0.75;
  static constexpr std::size_t most_held_out = 64;
  static constexpr std::size_t enough_for_tight_ranges = 24;
  static constexpr float headroom = 1.25F;

  [[nodiscard]] const config& how() const { return asked_.how; }
  [[nodiscard]] thread_pool& pool() const { return sample_set{asked_.data}.pool(); }

  void show(std::string_view stage, const model& m) const {
    if (asked_.with.on_stage) asked_.with.on_stage(stage, m);
  }

  /// The calibration samples that a repeated measurement may use: as many as have `budget` activations.
  [[nodiscard]] sample_set affordable(double budget, double least, double most) const {
    double per_sample = 1;
    if (seen_) {
      for (const auto& [name, tensor] : seen_->tensors)
        per_sample += static_cast<double>(tensor.values.total()) / static_cast<double>(seen_->samples);
    }
    const double count = seen_ ? std::clamp(budget / per_sample, least, most) : 2 * least;
    return samples_->calibration.at_most(static_cast<std::size_t>(count));
  }

  /// A step is fitted to some calibration samples and judged on others. On the same ones, whatever fits the
  /// ranges more tightly would win, and then saturate on new inputs.
  struct tuning {
    referee judge;
    sample_set fitting;
  };

  const tuning& folds() {
    if (!tuning_) {
      auto [third, rest] = affordable(400e6, 12, 192).third_and_rest();
      tuning_.emplace(tuning{{asked_.original, std::move(third)}, std::move(rest)});
    }
    return *tuning_;
  }

  const referee& tuner() { return folds().judge; }

  const referee& examiner() {
    report_.held_out = samples_->held_out.has_value();
    if (!report_.held_out) return tuner();
    if (!examiner_) examiner_.emplace(asked_.original, samples_->held_out->at_most(most_held_out));
    return *examiner_;
  }

  [[nodiscard]] model realized(const plan& p) const { return build<Lazy>(p, asked_, pool()).quantized; }

  bool keep_if_better(std::string name, std::size_t places, plan candidate, double margin = measurable) {
    if (!score_) score_ = tuner().score(realized(best_.tidied()));
    const double found = tuner().score(realized(candidate.tidied()));
    const bool kept = found > *score_ + margin;
    report_.steps.push_back({std::move(name), places, *score_, found, kept});
    if (kept) std::tie(best_, score_) = std::pair{std::move(candidate), found};
    return kept;
  }

  void set_ranges(plan& p, const statistics& seen, const calibrator& method) const {
    calibrate_activations(p.calibrated, seen, method, how());
    p.floats = unsuitable_activations(p.calibrated.graph(), seen);
  }

  void calibrate_and_improve() {
    seen_ = asked_.with.gathered;
    require(!seen_ || seen_->model == fingerprint(asked_.original),
            "the statistics are from another model, or from this one with other input options");
    seen_ = seen_ ? completed(seen_, best_.calibrated)
                  : std::make_shared<statistics>(collect(best_.calibrated, samples_->calibration));
    require(seen_->samples > 0, "the statistics have no samples");
    report_.calibration_samples = seen_->samples;
    const settings& with = asked_.with;
    const bool can_try = samples_ && !seen_->tensors.empty();
    // New inputs often overrun the ranges of a few samples, and as few held-out ones may not show it. Wider
    // ranges trade that risk for rounding noise, which they do show.
    const bool is_wary = asked_.is_bound && !with.ranges && seen_->samples < enough_for_tight_ranges;
    if (is_wary)
      method_ = min_max{.headroom = std::max(headroom, 1 + 2 / static_cast<float>(seen_->samples))};
    const bool tries_ranges = !with.ranges && !is_wary;
    if (can_try && (with.equalize || with.smooth || tries_ranges)) choose_factors_and_ranges(tries_ranges);
    set_ranges(best_, *seen_, method_);
    score_.reset();
    report_.calibrator = method_.name();
    if (can_try && with.correct_biases) try_bias_correction();
  }

  void choose_factors_and_ranges(bool tries_ranges) {
    const statistics before = collect(best_.calibrated, folds().fitting);
    std::optional<statistics> after;
    set_ranges(best_, before, method_);
    // The two kinds share no activation, so the first statistics serve both.
    const auto try_rescaling = [&](std::string name, rescaling kind) {
      plan candidate{best_.calibrated};
      const std::size_t groups = rescale(candidate.calibrated, before, *seen_, kind, how());
      if (groups == 0) return;
      statistics seen = collect(candidate.calibrated, folds().fitting);
      calibrate_weights(candidate.calibrated, how(), pool());
      set_ranges(candidate, seen, method_);
      if (keep_if_better(std::move(name), groups, std::move(candidate))) after = std::move(seen);
    };
    const auto try_ranges = [&](std::string name, const calibrator& method, double margin) {
      plan candidate = best_.sparing({});
      set_ranges(candidate, after ? *after : before, method);
      if (keep_if_better(std::move(name), before.tensors.size(), std::move(candidate), margin))
        method_ = method;
    };

    if (asked_.with.equalize) try_rescaling("equalization", rescaling::equalization);
    if (asked_.with.smooth) try_rescaling("smoothing", rescaling::smoothing);
    if (tries_ranges) {
      try_ranges("mse ranges", least_error{}, convincing);
      try_ranges("headroom", min_max{.headroom = headroom}, measurable);
    }
    if (after) seen_ = std::make_shared<statistics>(collect(best_.calibrated, samples_->calibration));
  }

  [[nodiscard]] auto errors_of(const plan& p, const sample_set& samples) const {
    return layer_errors(
        p.without_floats(), samples, [&](model& m) { realize_as_asked(m, asked_, pool()); }, p.corrections);
  }

  void try_bias_correction() {
    plan candidate = best_;
    candidate.corrections = significant_shifts(errors_of(best_.tidied(), folds().fitting));
    if (const std::size_t layers = candidate.corrections.size(); layers > 0)
      keep_if_better("bias correction", layers, std::move(candidate));
  }

  /// The worst output on the samples that were held out and, if those reach the goal, on the tuner's too.
  double figure_of(const model& candidate, double goal, bool tuner_agrees) {
    const auto figure_by = [&](const referee& judge) {
      const comparison found = judge.compare(candidate);
      const auto is_broken = [](const output_error& e) {
        return e.new_non_finite > 0 || e.reshaped_runs > 0;
      };
      constexpr double infinity = std::numeric_limits<double>::infinity();
      return std::any_of(found.outputs.begin(), found.outputs.end(), is_broken)
                 ? -infinity
                 : found.worst_sqnr().value_or(infinity) - (asked_.is_bound ? sampling_margin(found) : 0);
    };
    const double figure = figure_by(examiner());
    return figure < goal || tuner_agrees ? figure : std::min(figure, figure_by(tuner()));
  }

  void meet(double goal) {
    double best_figure = -std::numeric_limits<double>::infinity();
    tensor_names best_tried;
    const auto meets = [&](const tensor_names& spared) {
      const model candidate = realized(best_.sparing(spared).tidied());
      const std::optional<model> fused = with_nbits_rounding(candidate);
      double figure = fused ? figure_of(*fused, goal, false) : std::numeric_limits<double>::infinity();
      if (figure >= goal)
        figure = std::min(figure, figure_of(candidate, goal, spared.empty() && score_ && *score_ >= goal));
      if (figure > best_figure + measurable) std::tie(best_figure, best_tried) = std::pair{figure, spared};
      return figure >= goal;
    };
    if (meets({})) return;

    tensor_names activations;
    tensor_names weights;
    plan tidy = best_.tidied();
    for (const quantizer& q : quantizer::all_in(tidy.calibrated.graph())) {
      if (!tidy.floats.contains(q.name())) (q.is_weight() ? weights : activations).push_back(q.name());
    }
    // A dynamic activation is rounded only where its weight is.
    const tensor_names companions = how().dynamic ? weights : tensor_names{};
    for (const weights::tensor_report& t : build<Lazy>(tidy, asked_, pool()).other_weights) {
      if (t.what == weights::outcome::quantized) weights.push_back(t.name);
    }

    const referee quick{asked_.original, affordable(30e6, 2, 32)};
    const auto sqnr_alone = [&](const std::string& name) {
      tensor_names others = with_first(activations, weights, weights.size());
      std::erase(others, name);
      if (std::find(activations.begin(), activations.end(), name) != activations.end())
        for (const std::string& weight : companions) std::erase(others, weight);
      const model alone = realized(tidy.sparing(others));
      return quick.score(with_nbits_rounding(alone).value_or(alone));
    };
    const std::optional<tensor_names> spared = fewest_to_spare(activations, weights, sqnr_alone, meets);
    require(spared || !asked_.is_bound, "no model with anything quantized reaches ", goal,
            " dB; the best was ", graft::detail::decibels(best_figure), ". Ask for a lower minimum SQNR");
    report_.spared = spared.value_or(best_tried);
    best_ = best_.sparing(report_.spared);
  }

  /// Only the evaluator tells which subgraphs never ran, and can follow the original's decisions.
  comparison check(const model& quantized) {
    const std::list<ir::node>& nodes = quantized.graph().nodes();
    const bool has_subgraphs =
        std::any_of(nodes.begin(), nodes.end(), [](const ir::node& n) { return !n.bodies().empty(); });
    if (!samples_) {
      return has_subgraphs ? compare(asked_.original, quantized, asked_.data)
                           : compare(compiled(asked_.original), compiled(quantized), asked_.data);
    }
    comparison found = examiner().compare(quantized);
    if (graft::detail::looks_shifted(found) && graft::detail::takes_shifting_decisions(asked_.original))
      return compare(asked_.original, quantized, examiner().samples().options());
    if (has_subgraphs)
      found.unrun_subgraphs =
          compare(asked_.original, quantized, examiner().samples().options()).unrun_subgraphs;
    return found;
  }

  void describe_nodes(const plan& decided) {
    decltype(errors_of(decided, tuner().samples())) errors;
    if (samples_ && asked_.check) errors = errors_of(decided, examiner().samples());
    ir::for_each_node(decided.calibrated.graph(), [&](const ir::node& n) {
      if (n.output_count() == 0 || quantizer::of(&n.output())) return;
      node_report& line = report_.nodes.emplace_back(node_report{to_string(n), std::string{n.op().name},
                                                                 is_among<products>(&n),
                                                                 reason_for(n, decided.floats, how())});
      const auto measured = n.owner().parent() == nullptr ? errors.find(n.output().name) : errors.end();
      if (measured != errors.end() && measured->second.runs > 0) line.sqnr = measured->second.sqnr();
    });
  }

  const request& asked_;
  calibrator method_ = asked_.with.ranges.value_or(min_max{});
  std::optional<sample_split> samples_;
  std::shared_ptr<const statistics> seen_;
  std::optional<tuning> tuning_;
  std::optional<referee> examiner_;
  plan best_;
  std::optional<double> score_;  ///< That of `best_` by the tuner, if it is known.
  report report_;
};

template <class Lazy>
result quantize_activations(model rewritten, const request& asked) {
  return job<Lazy>{std::move(rewritten), asked}.run();
}

template <class>
statistics gather(model rewritten, const request& asked, shard part) {
  partition(rewritten, asked.how);
  statistics seen = collect(rewritten, split_samples(sample_set{asked.data}).calibration.only(part));
  seen.model = fingerprint(asked.original);
  return seen;
}

}  // namespace graft::quant::detail
