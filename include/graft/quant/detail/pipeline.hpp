#pragma once

#include <graft/lower/runnable.hpp>
#include <graft/onnx/contrib.hpp>
#include <graft/quant/detail/annotation.hpp>
#include <graft/quant/detail/check.hpp>
#include <graft/quant/detail/emission.hpp>
#include <graft/quant/detail/layer_sensitivity.hpp>
#include <graft/quant/detail/preset.hpp>
#include <graft/quant/detail/static_tuning.hpp>
#include <graft/quant/partition.hpp>
#include <graft/quant/quantize_report.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// One model's way from floats to codes. Every mode of `quantize` is a `preset` of these stages:
///
///     sites -> statistics -> transforms -> sensitivity -> allocation -> rounding -> emit -> check
template <class Lazy>
class pipeline {
 public:
  using rewriter = function_ref<rewrite_report(model&, const rewrite_options&)>;

  pipeline(const model& original, const quantize_options& options, rewriter apply_rules)
      : original_{original},
        options_{options},
        preset_{preset::of(options)},
        data_{options.checking, options.pool},
        plan_{original},
        emit_{options, data_.pool()},
        report_{.mode = mode_of(options),
                .bits = options.encoding.bits,
                .opset_before = original.opset,
                .bytes_before = stored_bytes(plan_.calibrated.graph())} {
    rewrite(apply_rules);
    require_matched(plan_.calibrated.graph(), options.bits_for);
    if (preset_.integer_layers) data_.hold_out(data_set::least_for_ranges);
    if (preset_.hessians) data_.hold_out(data_set::least_for_hessians);
  }

  /// The first pass of the static mode alone.
  statistics gather(shard part) && {
    partition(plan_.calibrated, how());
    statistics seen = collect(plan_.calibrated, data_.calibration().only(part));
    seen.model = fingerprint(original_);
    return seen;
  }

  std::pair<model, quantize_report> run() && {
    if (preset_.integer_layers) find_layers();
    if (preset_.ranges) calibrate_ranges();
    if (preset_.hessians) prepare_blocks();
    show("calibrate", plan_.calibrated);
    if (preset_.goal) allocate(*preset_.goal);
    if (options_.ratio) widen_within(*options_.ratio);

    if (preset_.integer_layers) plan_ = plan_.tidied();
    emitted made = emit_(plan_, options_.activations.simulate);
    show("realize", made.quantized);
    describe(made);
    if (options_.check) check(made.quantized);
    return {std::move(made.quantized), std::move(report_)};
  }

 private:
  static constexpr std::size_t most_held_out = 64;

  [[nodiscard]] const config& how() const { return emit_.layers.value(); }
  [[nodiscard]] bool is_bound() const { return bound_of(options_).has_value(); }

  void say(severity level, std::string message) const {
    emit(options_.diagnostics, {level, "quantizing", std::move(message)});
  }

  void show(std::string_view stage, const model& m) const {
    if (preset_.integer_layers && options_.activations.on_stage) options_.activations.on_stage(stage, m);
  }

  // Sites

  void rewrite(rewriter apply_rules) {
    model& m = plan_.calibrated;
    inline_contrib(m);
    rewrite_options rules = options_.rules;
    if (rules.pool == nullptr) rules.pool = options_.pool;
    keep_weights_tied(rules);
    const auto apply = [&] { report_.rewrites = apply_rules(m, rules); };
    if (!preset_.integer_layers) return emit_.excluded.shield_during(m.graph(), apply);

    keep_siblings_apart(rules);
    const activation_format& format = options_.activations.format;
    // DynamicQuantizeLinear makes nothing but uint8.
    emit_.layers = {
        .activations = preset_.ranges ? format : activation_format{.power_of_two = format.power_of_two},
        .weights = options_.encoding,
        .skip = rewrite_around(m, options_.exclude, apply),
        .dynamic = !preset_.ranges,
        .bits_for = options_.bits_for};
  }

  void find_layers() {
    require(!is_bound() || !preset_.ranges || data_.has_held_out(),
            "a minimum SQNR needs at least two different samples, as it is met only on those that "
            "calibration did not see");
    partition(plan_.calibrated, how());
    show("partition", plan_.calibrated);
    annotate(plan_.calibrated, how());
    show("annotate", plan_.calibrated);
    for (const auto& [weight, table] : find_tied_tables(plan_.calibrated.graph(), how()))
      emit_.ties.emplace(table->name, weight);
    if (how().dynamic && options_.activations.smooth && !emit_.ties.empty())
      smooth_tied_layers(plan_.calibrated, how());
    calibrate_weights(plan_.calibrated, how(), data_.pool());
  }

  // Statistics and transforms

  void calibrate_ranges() {
    const settings& with = options_.activations;
    require(!with.gathered || with.gathered->model == fingerprint(original_),
            "the statistics are from another model, or from this one with other input options");
    const std::shared_ptr<const statistics> seen =
        with.gathered ? completed(with.gathered, plan_.calibrated)
                      : std::make_shared<statistics>(collect(plan_.calibrated, data_.calibration()));
    require(seen->samples > 0, "the statistics have no samples");
    layers_.calibration_samples = seen->samples;
    activations_per_sample_ = 1;
    for (const auto& [name, tensor] : seen->tensors)
      activations_per_sample_ +=
          static_cast<double>(tensor.values.total()) / static_cast<double>(seen->samples);

    if (data_.has_samples() && !seen->tensors.empty()) {
      const auto score = [&](const plan& p) {
        return score_of(tuning().judge.compare(compiled(emit_(p.tidied()).quantized)));
      };
      return static_tuning<Lazy>{plan_, how(), with, tuning().fitting, score, layers_}.run(
          *seen, data_.calibration(), is_bound());
    }
    const calibrator method = with.ranges.value_or(min_max{});
    set_ranges(plan_, *seen, method, how());
    layers_.calibrator = method.name();
  }

  void prepare_blocks() {
    if (data_.has_samples() && !data_.has_held_out()) {
      say(severity::warning, text("with under ", data_set::least_for_hessians,
                                  " different samples, the weights are rounded without error feedback"));
    }
    emit_.blocks.emplace(plan_.calibrated, options_, emit_.excluded, data_);
  }

  /// How many samples a repeated measurement may use: as many as have `budget` activations.
  [[nodiscard]] std::size_t affordable(double budget, double least, double most) const {
    return static_cast<std::size_t>(preset_.ranges ? std::clamp(budget / activations_per_sample_, least, most)
                                                   : 2 * least);
  }

  // Sensitivity and allocation

  void allocate(double decibels) {
    sqnr_goal goal{decibels, is_bound(), {examiner()}};
    if (data_.has_held_out())
      goal.judges.push_back(preset_.integer_layers ? tuning().judge : judge_on(data_.all()));
    const emitted first = emit_(preset_.integer_layers ? plan_.tidied() : plan_);
    const double start = goal.reached_by(forms_of(first.quantized));
    if (start < decibels) preset_.integer_layers ? leave_in_float(goal, start, first) : widen(goal, start);
  }

  double try_plan(sqnr_goal& goal, const plan& candidate, std::size_t promoted, std::string_view to) {
    const double reached = goal.reached_by(forms_of(emit_(candidate).quantized));
    say(severity::note, text("tried ", promoted, promoted == 1 ? " tensor " : " tensors ", to, ", at ",
                             graft::detail::decibels(reached)));
    return reached;
  }

  void widen(sqnr_goal& goal, double start) {
    const std::vector<promotable> narrow = emit_.blocks.value().sensitivities();
    const auto trial = [&](const site_ids& ids) {
      plan_.widened = ids;
      return try_plan(goal, plan_, ids.size(), "in 8 bits");
    };
    plan_.widened = promotion_search{goal.decibels, start, trial}.run({}, narrow);
    if (plan_.widened.size() < narrow.size()) return;
    // Nothing is left to widen, so the bound itself has to do, without its margin.
    for (const runnable& form : forms_of(emit_(plan_).quantized)) {
      for (baseline& before : goal.judges) accept_lossy(before.compare(form), goal.decibels);
    }
  }

  void widen_within(double ratio) {
    const auto before = static_cast<double>(report_.bytes_before);
    const auto bytes = [&] { return static_cast<double>(stored_bytes(emit_(plan_).quantized.graph())); };
    const double least = bytes();
    require(least <= before / ratio, "a ratio of ", ratio, " cannot be met; the nearest that can is ",
            graft::detail::with_decimals(std::floor(100 * before / least) / 100, 2));
    // A code grows by half a byte. Any zero points do too, which only emitting shows.
    plan_.widened = best_within(emit_.blocks.value().sensitivities(), 2 * (before / ratio - least));
    while (bytes() > before / ratio) plan_.widened.pop_back();
  }

  void leave_in_float(sqnr_goal& goal, double start, const emitted& first) {
    const float_candidates sites = measure_layers(plan_.tidied(), first.stored, how(),
                                                  data_.calibration().at_most(affordable(30e6, 2, 32)));
    const auto leaving = [&](const site_ids& ids) {
      plan fewer = plan_;
      for (const std::size_t id : ids)
        fewer.floats.emplace(sites.names[id], "is kept in float for the minimum SQNR");
      return fewer;
    };
    std::pair<double, site_ids> best{start, {}};
    const auto trial = [&](const site_ids& ids) {
      const double reached = try_plan(goal, leaving(ids).tidied(), ids.size(), "in float");
      if (reached > best.first + measurable_gain) best = {reached, ids};
      return reached;
    };
    site_ids chosen = promotion_search{goal.decibels, start, trial}.run(sites.activations, sites.weights);
    if (chosen.size() == sites.names.size()) {
      require(!goal.is_bound, "no model with anything quantized reaches ", goal.decibels,
              " dB; the best was ", graft::detail::decibels(best.first), ". Ask for a lower minimum SQNR");
      chosen = best.second;
    }
    for (const std::size_t id : chosen) layers_.left_in_float.push_back(sites.names[id]);
    plan_ = leaving(chosen);
  }

  // The check

  /// Models with integer layers run on the executor. The evaluator holds fewer of the others' weights at
  /// once.
  [[nodiscard]] runnable to_run(const model& m) const {
    return preset_.integer_layers ? compiled(m) : runnable{m};
  }
  [[nodiscard]] baseline judge_on(compare_options samples) const {
    return baseline{to_run(original_), std::move(samples)};
  }

  /// As ONNX Runtime fuses it, if that differs, and as it stands.
  static std::vector<runnable> forms_of(const model& m) {
    std::vector<runnable> forms;
    if (std::optional<model> fused = with_nbits_rounding(m)) forms.push_back(compiled(*std::move(fused)));
    forms.push_back(compiled(m));
    return forms;
  }

  struct tuning_folds {
    sample_set fitting;
    baseline judge;
  };

  tuning_folds& tuning() {
    if (tuning_) return *tuning_;
    const data_set::folds parts = data_.split_calibration(affordable(400e6, 12, 192));
    return tuning_.emplace(tuning_folds{parts.fitting, judge_on(parts.tuning.members())});
  }

  baseline& examiner() {
    if (examiner_) return *examiner_;
    const bool is_capped = preset_.integer_layers && data_.has_samples();
    return examiner_.emplace(
        judge_on(is_capped ? data_.held_out().at_most(most_held_out).members() : data_.judging()));
  }

  void check(const model& quantized) {
    comparison& moved = report_.moved.emplace(examiner().compare(to_run(quantized)));
    report_.check = accept_lossy(moved, options_.min_sqnr);
    if (std::optional<model> fused = data_.has_samples() ? with_nbits_rounding(quantized) : std::nullopt) {
      const verdict found =
          accept_lossy(report_.moved_when_fused.emplace(examiner().compare(compiled(*std::move(fused)))),
                       options_.min_sqnr, "with the 8-bit rounding that ONNX Runtime adds to products, ");
      if (report_.check.warnings.empty()) report_.check.warnings = found.warnings;
    }
    if (preset_.ranges && data_.has_samples() && !data_.has_held_out())
      report_.check.unchecked.push_back(moved.why_not_run =
                                            "calibration saw the only sample, so accuracy was not measured");
  }

  void describe(emitted& made) {
    report_.tensors = std::move(made.stored);
    report_.opset_after = made.quantized.opset;
    report_.bytes_after = stored_bytes(made.quantized.graph());
    report_.held_out = options_.check && data_.has_held_out();
    if (preset_.integer_layers) {
      describe_layers();
    } else if (report_.count(weights::outcome::quantized) == 0) {
      say(severity::warning, "no weight was quantized");
    }
  }

  void describe_layers() {
    std::map<std::string, layer_error, std::less<>> errors;
    if (data_.has_samples() && options_.check)
      errors = layer_errors(plan_.without_floats(), data_.held_out().at_most(most_held_out), how().dynamic,
                            plan_.corrections);
    ir::for_each_node(plan_.calibrated.graph(), [&](const ir::node& n) {
      if (n.output_count() == 0 || quantizer::of(&n.output())) return;
      node_report& line =
          layers_.nodes.emplace_back(node_report{to_string(n), std::string{n.op().name},
                                                 is_among<products>(&n), reason_for(n, plan_.floats, how())});
      const auto measured = n.owner().parent() == nullptr ? errors.find(n.output().name) : errors.end();
      if (measured != errors.end() && measured->second.runs > 0) line.sqnr = measured->second.sqnr();
    });
    layers_.held_out = report_.held_out;
    if (layers_.integer_products() == 0)
      say(severity::warning, "no convolution or matrix product runs as integers");
    report_.activations = std::move(layers_);
  }

  const model& original_;
  const quantize_options& options_;
  preset preset_;
  data_set data_;
  plan plan_;
  emission<Lazy> emit_;
  quantize_report report_;
  report layers_;
  double activations_per_sample_ = 0;
  std::optional<tuning_folds> tuning_;
  std::optional<baseline> examiner_;
};

}  // namespace graft::quant::detail
