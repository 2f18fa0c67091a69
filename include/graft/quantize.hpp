#pragma once

#include <graft/lower/runnable.hpp>
#include <graft/onnx/opset.hpp>
#include <graft/optimize.hpp>
#include <graft/quant/blocked_weights.hpp>
#include <graft/quant/detail/acceptance.hpp>
#include <graft/quant/detail/rewriting.hpp>
#include <graft/quant/detail/stored_sizes.hpp>
#include <graft/quant/matmul_nbits.hpp>
#include <graft/quant/pipeline.hpp>
#include <graft/quant/quantize_options.hpp>
#include <graft/quant/quantize_report.hpp>
#include <graft/weights/detail/quantizer.hpp>

#include <algorithm>
#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace graft {

namespace detail {

inline quantize_mode mode_of(const quantize_options& options) {
  const bool can_calibrate = options.checking.samples || options.activations.gathered;
  return options.mode.value_or(can_calibrate ? quantize_mode::static_activations : quantize_mode::weights);
}

/// What the user asked to be met. 0 asks for nothing.
inline std::optional<double> bound_of(const quantize_options& options) {
  return options.min_sqnr.value_or(0) != 0 ? options.min_sqnr : std::nullopt;
}

/// What a search aims for.
inline std::optional<double> goal_of(const quantize_options& options) {
  const bool has_default = mode_of(options) == quantize_mode::static_activations && options.check &&
                           options.checking.samples && options.encoding.bits == 8 &&
                           options.activations.format.width() == 8;
  return has_default && !options.min_sqnr ? worrying_sqnr : bound_of(options);
}

inline void require_usable(const quantize_options& options) {
  const bool has_samples = static_cast<bool>(options.checking.samples);
  const bool is_static = mode_of(options) == quantize_mode::static_activations;
  require(!is_static || has_samples || options.activations.gathered,
          "the static mode needs samples or statistics");
  require(is_static ||
              (!options.activations.gathered && !options.activations.ranges && !options.activations.simulate),
          "statistics, calibrators and simulation are for the static mode");
  require(options.encoding.bits >= 2 && options.encoding.bits <= 8, "weights take from 2 to 8 bits, not ",
          options.encoding.bits);
  require(options.encoding.block == 0 || mode_of(options) == quantize_mode::weights,
          "blocks are for the mode `weights`");
  require(options.encoding.block == 0 || options.encoding.scales != weights::scale_choice::min_max,
          "the scales of blocks are always searched for");
  require(options.encoding.block <= quant::detail::largest_fused_block ||
              !quant::detail::is_fused_block(options.encoding.block),
          "ONNX Runtime 1.26 computes garbage with blocks of ", options.encoding.block, "; take ",
          quant::detail::largest_fused_block, " or fewer");
  require(is_finite(options.min_sqnr.value_or(0)), "the minimum SQNR must be finite");
  require(!bound_of(options) || (options.check && has_samples), "a minimum SQNR needs samples and the check");
}

/// DequantizeLinear has scales for channels from opset 13, 16-bit floats from 19, and blocks from 21.
inline void raise_opset_for(model& m, std::span<const weights::tensor_report> tensors) {
  int needed = 0;
  for (const weights::tensor_report& t : tensors) {
    if (t.what == weights::outcome::quantized)
      needed = std::max(needed, t.block != 0 ? 21 : t.type == element_type::float32 ? 13 : 19);
  }
  try {
    raise_opset(m, needed);
  } catch (const error& e) {
    throw error{{},
                e.node(),
                text("these weights need opset ", needed, ", and the model cannot be raised from ", m.opset,
                     ": ", e.cause())};
  }
}

inline compare_options checking_of(const quantize_options& options) {
  compare_options checking = options.checking;
  if (checking.pool == nullptr) checking.pool = options.pool;
  return checking;
}

inline void judge_quantized(const quantize_options& options, quantize_report& report) {
  using quant::detail::accept_lossy;
  report.check = accept_lossy(report.moved.value(), options.min_sqnr);
  if (report.moved_when_fused) {
    const verdict fused = accept_lossy(*report.moved_when_fused, options.min_sqnr,
                                       "with the 8-bit rounding that ONNX Runtime adds to products, ");
    if (report.check.warnings.empty()) report.check.warnings = fused.warnings;
  }
  if (report.mode == quantize_mode::static_activations && options.checking.samples && !report.held_out) {
    report.check.unchecked.push_back(report.moved->obstacle =
                                         "calibration saw the only sample, so accuracy was not measured");
  }
}

inline optimize_options rewriting_of(const quantize_options& options) {
  optimize_options rewriting{.rules = options.rules, .check = false, .diagnostics = options.diagnostics};
  if (rewriting.rules.pool == nullptr) rewriting.rules.pool = options.pool;
  quant::detail::keep_weights_tied(rewriting.rules);
  return rewriting;
}

/// The mode `weights`.
template <class Lazy>
void quantize_weights(const model& original, model& m, const quantize_options& options,
                      const pattern::rule_table& mine, quantize_report& report) {
  weights::detail::exclusions excluded{options.exclude};
  excluded.shield_during(m.graph(),
                         [&] { report.rewrites = optimize(m, rewriting_of(options), mine).rewrites; });

  thread_pool& pool = options.pool != nullptr ? *options.pool : thread_pool::serial();
  compare_options judging = checking_of(options);
  if (options.encoding.block == 0) {
    report.tensors = weights::detail::quantize_all<Lazy>(m.graph(), options.weight_rules, excluded,
                                                         options.encoding, pool);
  } else {
    if (judging.pool == nullptr) judging.pool = &pool;
    const quant::fitting_split samples{judging};
    if (judging.samples && !samples.calibration) {
      emit(options.diagnostics, {severity::warning, "quantizing",
                                 text("with under ", quant::fitting_split::least_samples,
                                      " different samples, the weights are rounded without error feedback")});
    }
    report.tensors = quant::detail::quantize_blocks<Lazy>(
        m, {options.encoding, options.weight_rules, samples, bound_of(options)}, excluded);
    report.held_out = options.check && samples.calibration;
    judging = samples.judging;
  }
  raise_opset_for(m, report.tensors);

  if (!options.check) return;
  baseline before{original, judging};
  report.moved = before.compare(m);
  if (const std::optional<model> fused =
          judging.samples ? quant::detail::with_nbits_rounding(m) : std::nullopt)
    report.moved_when_fused = before.compare(compiled(*fused));
}

/// Applies the rewrite rules, and returns what the stages that follow have to know.
inline quant::config prepare(model& m, const quantize_options& options, const pattern::rule_table& mine,
                             rewrite_report& rewrites) {
  optimize_options rewriting = rewriting_of(options);
  quant::detail::keep_siblings_apart(rewriting.rules);
  const bool is_dynamic = mode_of(options) == quantize_mode::dynamic_activations;
  // DynamicQuantizeLinear makes nothing but uint8.
  return {.activations =
              is_dynamic ? quant::activation_format{.power_of_two = options.activations.format.power_of_two}
                         : options.activations.format,
          .weights = options.encoding,
          .skip = quant::detail::rewrite_around(m, options.exclude,
                                                [&] { rewrites = optimize(m, rewriting, mine).rewrites; }),
          .dynamic = is_dynamic};
}

inline quant::detail::request request_of(const model& original, const quant::config& how,
                                         const quantize_options& options) {
  return {original,
          how,
          options.activations,
          options.weight_rules,
          checking_of(options),
          goal_of(options),
          bound_of(options).has_value(),
          options.check};
}

/// The other two modes.
template <class Lazy>
void quantize_activations(const model& original, model& m, const quantize_options& options,
                          const pattern::rule_table& mine, quantize_report& report) {
  const quant::config how = prepare(m, options, mine, report.rewrites);
  quant::detail::result made =
      quant::detail::quantize_activations<Lazy>(std::move(m), request_of(original, how, options));
  m = std::move(made.quantized);
  report.tensors = std::move(made.other_weights);
  report.moved = std::move(made.moved);
  report.moved_when_fused = std::move(made.moved_when_fused);
  report.held_out = made.activations.held_out;
  const quant::report& done = report.activations.emplace(std::move(made.activations));
  if (done.integer_products() == 0)
    emit(options.diagnostics,
         {severity::warning, "quantizing", "no convolution or matrix product runs as integers"});
}

}  // namespace detail

/// Applies your rewrite rules and the catalogue, and then quantizes as the mode says. After any error, a
/// failed check too, the model is as it was.
template <class Lazy = void>
quantize_report quantize(model& m, const quantize_options& options = {},
                         const pattern::rule_table& mine = {}) try {
  detail::require_usable(options);
  model changed = m;
  quantize_report report{.mode = detail::mode_of(options),
                         .bits = options.encoding.bits,
                         .opset_before = m.opset,
                         .bytes_before = quant::detail::stored_bytes(changed.graph())};

  if (report.mode == quantize_mode::weights) {
    detail::quantize_weights<Lazy>(m, changed, options, mine, report);
  } else {
    detail::quantize_activations<Lazy>(m, changed, options, mine, report);
  }
  report.opset_after = changed.opset;
  report.bytes_after = quant::detail::stored_bytes(changed.graph());
  if (!report.activations && report.count(weights::outcome::quantized) == 0)
    emit(options.diagnostics, {severity::warning, "quantizing", "no weight was quantized"});

  if (options.check) detail::judge_quantized(options, report);
  m = std::move(changed);
  return report;
} catch (const error& e) {
  throw e.stage().empty() ? e.in_stage("quantizing") : e;
}

/// With samples: a `sample_source`, or any range of `named_tensors`.
template <std::convertible_to<sample_source> Samples>
quantize_report quantize(model& m, Samples samples, quantize_options options = {},
                         const pattern::rule_table& mine = {}) {
  options.checking.samples = std::move(samples);
  return quantize(m, options, mine);
}

/// The first pass of the static mode alone, over one shard of the samples. Merge the results of all the
/// shards, and give that to `quantize` as `activations.gathered`.
template <class = void>
quant::statistics gather_statistics(const model& m, const quantize_options& options, quant::shard part = {},
                                    const pattern::rule_table& mine = {}) try {
  require(static_cast<bool>(options.checking.samples), "statistics need samples");
  model rewritten = m;
  rewrite_report rewrites;
  const quant::config how = detail::prepare(rewritten, options, mine, rewrites);
  return quant::detail::gather(std::move(rewritten), detail::request_of(m, how, options), part);
} catch (const error& e) {
  throw e.stage().empty() ? e.in_stage("calibrating") : e;
}

#ifdef GRAFT_COMPILED
extern template quantize_report quantize<>(model&, const quantize_options&, const pattern::rule_table&);
extern template quant::statistics gather_statistics<>(const model&, const quantize_options&, quant::shard,
                                                      const pattern::rule_table&);
#endif

}  // namespace graft
