#pragma once

#include <graft/onnx/contrib.hpp>
#include <graft/onnx/detail/activation_rounding.hpp>
#include <graft/quant/detail/allocation.hpp>
#include <graft/quant/detail/annotation.hpp>
#include <graft/quant/detail/error_feedback.hpp>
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
        judges_{original, data_, preset_.integer_layers},
        allocate_{plan_, emit_, options.diagnostics},
        report_{.mode = mode_of(options),
                .bits = options.encoding.bits,
                .opset_before = original.opset,
                .bytes_before = stored_bytes(plan_.calibrated.graph())} {
    rewrite(apply_rules);
    require_matched(plan_.calibrated.graph(), options.bits_for);
    if (preset_.integer_layers) data_.hold_out(data_set::least_for_ranges);
    if (preset_.blocks) data_.hold_out(data_set::least_for_hessians);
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
    if (preset_.blocks) prepare_blocks();
    show("calibrate", plan_.calibrated);
    allocate();

    plan_ = plan_.tidied();
    emitted made = emit_(plan_, options_.activations.simulate);
    show("realize", made.quantized);
    describe(made);
    if (options_.check) check(made.quantized);
    // With such blocks, the check has covered a rounding that is no finer than that of Graft's runtime.
    if (preset_.blocks && options_.encoding.bits <= 4 && is_fused_block(options_.encoding.block))
      onnx::detail::allow_rounded_activations(made.quantized);
    return {std::move(made.quantized), std::move(report_)};
  }

 private:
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
    if (preset_.integer_layers || preset_.blocks) keep_siblings_apart(rules);
    if (!preset_.integer_layers) return emit_.excluded.shield_during(m.graph(), apply);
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
    double activations = 0;
    for (const auto& [name, tensor] : seen->tensors)
      activations += static_cast<double>(tensor.values.total());
    judges_.note_activations(1 + activations / static_cast<double>(seen->samples));

    if (data_.has_samples() && !seen->tensors.empty()) {
      return static_tuning<Lazy>{plan_,
                                 how(),
                                 with,
                                 judges_.tuning().parts.fitting,
                                 [&](const plan& p) { return score(p, judges_); },
                                 layers_}
          .run(*seen, data_.calibration(), is_bound());
    }
    const calibrator method = with.ranges.value_or(min_max{});
    set_ranges(plan_, *seen, method, how());
    layers_.calibrator = method.name();
  }

  void prepare_blocks() {
    const bool is_fitted =
        emit_.blocks.emplace(plan_.calibrated, options_, emit_.excluded, data_).is_fitted();
    if (options_.error_feedback && data_.has_samples() && !data_.has_held_out()) {
      say(severity::warning,
          text("with under ", data_set::least_for_hessians, " different samples, the weights are rounded ",
               is_fitted ? "to suit made-up text" : "without error feedback"));
    }
  }

  double score(const plan& p, judges& by) {
    return score_of(by.tuning().judge.compare(compiled(emit_(p.tidied()).quantized)));
  }

  /// It takes the place of bias correction, and is kept if it gains on samples that it was not fitted to.
  bool try_error_feedback(judges& by) {
    if (!options_.error_feedback) return false;
    plan candidate = plan_;
    candidate.fitted = round_with_feedback(plan_.tidied(), options_, by.tuning().parts);
    if (candidate.fitted.size() == 0) return false;
    candidate.corrections.clear();
    const double before = score(plan_, by);
    const double after = score(candidate, by);
    const bool kept = after > before + measurable_gain;
    layers_.steps.push_back({"error feedback", candidate.fitted.size(), before, after, kept});
    if (kept) plan_ = std::move(candidate);
    return kept;
  }

  // Sensitivity and allocation

  void allocate() {
    if (options_.ratio) return allocate_.widen_within(*options_.ratio, report_.bytes_before);
    if (preset_.blocks) {
      if (preset_.goal) return reach(*preset_.goal, false);
      if (options_.encoding.bits <= 4) allocate_.widen_neediest();
      return;
    }
    if (!data_.has_samples()) return use_stand_ins();
    const bool has_few_bits = options_.encoding.bits < 8;
    if (has_few_bits && !preset_.integer_layers) data_.hold_out(data_set::least_for_hessians);
    const bool feeds_back =
        data_.has_held_out() && (has_few_bits || is_mostly_matrices(plan_.calibrated.graph()));
    if (feeds_back) try_error_feedback(judges_);
    if (preset_.goal) reach(*preset_.goal, !feeds_back);
  }

  void use_stand_ins() {
    constexpr double good_enough = 27;  // In dB. Above it, error feedback is not worth its seconds.
    if (preset_.ranges || options_.min_sqnr) return;
    const model floats = plan_.without_quantizers();
    if (preset_.integer_layers) {
      if (const std::optional<data_set> few = data_.for_fitting(floats, 4))
        layers_.left_in_float = allocate_.leave_loud_activations(few->calibration());
      return;
    }
    const model_interface ports = interface_of(floats);
    // A decoder takes long to write its samples, and loses little at 8 bits.
    const bool is_needless = options_.encoding.bits == 8 && decoder::is_decoder(ports.inputs, ports.outputs);
    if (!options_.check || !options_.error_feedback || is_needless) return;
    const std::optional<data_set> implied = data_.for_fitting(floats, 12);
    if (!implied) return;
    judges by{original_, *implied, false};
    baseline glance = by.on(implied->calibration().at_most(1).members());
    if (score_of(glance.compare(compiled(emit_(plan_).quantized))) < good_enough) try_error_feedback(by);
  }

  /// The cheaper remedies come first.
  void reach(double decibels, bool may_feed_back) {
    const auto judged = [&] {
      sqnr_goal goal{decibels, is_bound(), {judges_.examiner()}};
      if (data_.has_held_out())
        goal.judges.push_back(preset_.blocks ? judges_.on(data_.all()) : judges_.tuning().judge);
      return goal;
    };
    if (!preset_.integer_layers && !preset_.blocks && !data_.has_held_out()) {
      // Nothing has been fitted, so all the samples may judge.
      sqnr_goal on_all{
          decibels,
          is_bound(),
          {judges_.on(is_bound() ? data_.all()
                                 : data_.calibration().at_most(judges::most_held_out).members())}};
      if (allocate_.reached(on_all, plan_) >= decibels) return;
      data_.hold_out(data_set::least_for_hessians);
    }
    sqnr_goal goal = judged();
    double start = allocate_.reached(goal, plan_);
    if (start >= decibels) return;
    if (preset_.blocks) return allocate_.widen_for(goal, start);
    if (may_feed_back && data_.has_held_out() && try_error_feedback(judges_))
      start = allocate_.reached(goal, plan_);
    if (start >= decibels) return;
    layers_.left_in_float =
        allocate_.leave_in_float(goal, start, data_.calibration().at_most(judges_.affordable(30e6, 2, 32)));
  }

  // The check

  void check(const model& quantized) {
    comparison& moved = report_.moved.emplace(judges_.examiner().compare(judges_.to_run(quantized)));
    report_.check = accept_lossy(moved, options_.min_sqnr);
    if (std::optional<model> fused = data_.has_samples() ? with_nbits_rounding(quantized) : std::nullopt) {
      const verdict found = accept_lossy(
          report_.moved_when_fused.emplace(judges_.examiner().compare(compiled(*std::move(fused)))),
          options_.min_sqnr, "with the 8-bit rounding that ONNX Runtime adds to products, ");
      if (report_.check.warnings.empty()) report_.check.warnings = found.warnings;
    }
    if (preset_.ranges && data_.has_samples() && !data_.has_held_out())
      report_.check.unchecked.push_back(moved.why_not_run =
                                            "calibration saw the only sample, so accuracy was not measured");
  }

  void describe(emitted& made) {
    report_.tensors = std::move(made.stored);
    report_.layer_weight_sqnr = std::move(made.layer_weight_sqnr);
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
      errors = layer_errors(plan_.without_floats(), data_.held_out().at_most(judges::most_held_out),
                            how().dynamic, plan_.corrections);
    ir::infer_shapes(plan_.calibrated.graph());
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
  judges judges_;
  allocation<Lazy> allocate_;
  quantize_report report_;
  report layers_;
};

}  // namespace graft::quant::detail
