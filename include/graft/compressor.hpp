#pragma once

// The definition of `compress`.
#include <graft/compile.hpp>
#include <graft/compress.hpp>
#include <graft/core/progress.hpp>
#include <graft/ir/infer.hpp>
#include <graft/lower/detail/expand.hpp>
#include <graft/passes/context.hpp>
#include <graft/quant/detail/acceptance.hpp>
#include <graft/quant/detail/stored_sizes.hpp>
#include <graft/quant/goal_search.hpp>
#include <graft/rules/catalogue.hpp>
#include <graft/weights/detail/quantizer.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

namespace graft {
namespace detail {

inline std::optional<double> min_sqnr_of(const compress_options& options) {
  const auto* aim = std::get_if<goal::min_sqnr>(&options.aim);
  return aim != nullptr ? aim->decibels : options.min_sqnr;
}

inline void require_usable(const compress_options& options) {
  if (const auto* aim = std::get_if<goal::error>(&options.aim)) {
    require(aim->relative > 0 && aim->relative < 1, "the relative error must be between 0 and 1, not ",
            aim->relative);
  } else if (const auto* closed = std::get_if<goal::closed_form>(&options.aim)) {
    require(closed->k > 0 && closed->tolerance >= 0,
            "the closed form needs a positive k, and a tolerance of 0 or more");
  } else if (const auto* ratio = std::get_if<goal::ratio>(&options.aim)) {
    require(is_finite(ratio->times) && ratio->times > 0, "the ratio must be positive, not ", ratio->times);
  } else {
    require(!options.min_sqnr, "the goal is a minimum SQNR already");
  }
  const double bound = min_sqnr_of(options).value_or(0);
  require(is_finite(bound), "the minimum SQNR must be finite");
  require(bound == 0 || (options.check && options.checking.samples),
          "a minimum SQNR needs samples and the check");
}

template <class Lazy>
class compressor {
 public:
  compressor(const model& original, const compress_options& options)
      : original_{&original}, options_{&options}, model_{original}, checking_{options.checking} {
    if (checking_.pool == nullptr) checking_.pool = options.compiling.passes.rules.pool;
    if (checking_.pool == nullptr) checking_.pool = &thread_pool::serial();
    report_.bytes_before =
        original.source_bytes != 0 ? original.source_bytes : quant::detail::stored_bytes(model_.graph());
  }

  compress_result run() && {
    weights::detail::exclusions excluded{options_->exclude};
    lower::expand_functions(model_);
    ir::infer_shapes(model_.graph());
    if (options_->compiling.optimize) excluded.shield_during(model_.graph(), [&] { rewrite(); });
    weights::detail::weight_plan plan{model_.graph(), options_->weight_rules, excluded};
    stored_ = weights::detail::finite_weights(plan.due(), pool());
    for (const weights::stored_tensor& weight : stored_) floats_.push_back(weight.contents());
    if (stored_.empty()) say(severity::warning, "no weight was compressed");

    candidate made = std::visit([&](const auto& aim) { return meet(aim); }, options_->aim);
    if (options_->check) check(made.compiled);
    describe(plan.reports(), made);
    return {std::move(made.compiled), std::move(report_)};
  }

 private:
  using candidate = quant::detail::compressed_candidate;

  [[nodiscard]] thread_pool& pool() const { return *checking_.pool; }
  [[nodiscard]] const diagnostic_sink& sink() const { return options_->compiling.passes.diagnostics; }
  void say(severity level, std::string message) const {
    emit(sink(), {level, "compressing", std::move(message)});
  }

  void rewrite() {
    pass_options chosen = options_->compiling.passes;
    quant::detail::keep_weights_tied(chosen.rules);
    report_.rewrites =
        pass_context{chosen}.rewrite(model_, {.own = {chosen.rewrites}, .built_in = {catalogue::table()}});
  }

  /// Call it once: it takes the floats out of the model.
  quant::detail::compressed_model with_decoders() { return {model_, stored_, options_->compiling}; }

  candidate meet(const goal::error& aim) {
    return with_decoders().compile([&](std::size_t i) {
      return weights::compress_to_error(floats_[i], stored_[i].leading().axis,
                                        {aim.relative, aim.tolerance, aim.max_iterations}, pool());
    });
  }

  candidate meet(const goal::closed_form& aim) {
    return with_decoders().compile([&](std::size_t i) {
      return weights::compress_in_closed_form(floats_[i], aim.k, aim.tolerance, pool());
    });
  }

  candidate meet(const goal::ratio& aim) {
    std::size_t other_bytes = quant::detail::stored_bytes(model_.graph());
    for (const tensor& weight : floats_) other_bytes -= weight.bytes().size();
    const quant::step_allocation steps = allocate();
    const quant::detail::compressed_model target = with_decoders();
    auto found = quant::detail::goal_search{target, steps, sink()}.for_ratio(aim.times, report_.bytes_before,
                                                                             other_bytes);
    require(std::abs(found.reached / aim.times - 1) <= 0.01, "a ratio of ", aim.times,
            " cannot be met; the nearest that can is ",
            with_decimals(found.reached, found.reached < 2 ? 3 : 2));
    return std::move(found.candidate);
  }

  /// The held-out samples decide. The others, which the rounding was fitted to, seldom ask for more.
  candidate meet(const goal::min_sqnr& aim) {
    if (aim.decibels == 0) return meet(goal::error{});
    const quant::step_allocation steps = allocate();
    const quant::detail::compressed_model target = with_decoders();
    const quant::detail::goal_search search{target, steps, sink()};
    std::vector<baseline> judges{baseline{*original_, samples_->judging}};
    auto found = search.for_sqnr(aim.decibels, judges, steps.coarseness_for_sqnr(aim.decibels));
    if (samples_->calibration &&
        quant::detail::goal_search::sqnr_of(judges.emplace_back(*original_, checking_), found.candidate) <
            std::min(found.reached, aim.decibels))
      found = search.for_sqnr(aim.decibels, judges, found.coarseness);
    require(found.reached >= aim.decibels, "an SQNR of ", aim.decibels, " dB cannot be met; ",
            is_finite(found.reached)
                ? "the nearest that can is " + decibels(std::floor(10 * found.reached) / 10)
                : "at every step tried, an output changed its shape or was no longer finite");
    return std::move(found.candidate);
  }

  quant::step_allocation allocate() {
    const std::optional<quant::sample_set>& calibration = samples_.emplace(checking_).calibration;
    if (calibration) {
      say(severity::note, "measuring what each weight does to the outputs");
    } else {
      say(severity::warning, text(checking_.samples ? text("with under ", quant::fitting_split::least_samples,
                                                           " different samples")
                                                    : "without samples",
                                  ", bits go by the size of each weight and not by what the outputs need"));
    }
    quant::step_allocation steps{model_, stored_, calibration, pool()};
    if (calibration && steps.unmeasured() > 0) {
      say(severity::note,
          text(steps.unmeasured(), " of ", stored_.size(),
               " weights did not measurably move a float output, and count as the most sensitive"));
    }
    return steps;
  }

  void check(const program& compiled) {
    compare_options lossy = samples_ ? samples_->judging : checking_;
    lossy.lossless = false;
    const comparison& moved = report_.moved.emplace(check_program(*original_, compiled, lossy).moved);
    if (samples_ && samples_->calibration) report_.held_out_sqnr = moved.worst_sqnr();
    report_.check = quant::detail::accept_lossy(moved, min_sqnr_of(*options_));
  }

  void describe(const std::vector<weights::tensor_report>& planned, const candidate& made) {
    report_.bytes_after = made.bytes;
    const progress_stage stage{"measuring each weight's error"};
    std::size_t i = 0;
    for (const weights::tensor_report& known : planned) {
      compressed_tensor& t = report_.tensors.emplace_back(compressed_tensor{known});
      if (t.what != weights::outcome::quantized) continue;
      stage.reach(i, stored_.size());
      t.axis = stored_[i].leading().axis;
      const weights::weight_error lost =
          weights::error_of(made.weights[i].stream, floats_[i], t.axis, pool());
      t.bytes_after = made.weights[i].stream.size();
      t.step = made.weights[i++].step;
      t.error = lost.relative;
      t.sqnr = lost.sqnr;
    }
  }

  const model* original_;
  const compress_options* options_;
  model model_;
  compare_options checking_;                     ///< With a pool.
  std::optional<quant::fitting_split> samples_;  ///< For the goals that fit the rounding to samples.
  std::vector<weights::stored_tensor> stored_;
  std::vector<tensor> floats_;
  compress_report report_;
};

}  // namespace detail

template <class Lazy>
compress_result compress(const model& m, const compress_options& options) try {
  detail::require_usable(options);
  return detail::compressor<Lazy>{m, options}.run();
} catch (const error& e) {
  throw e.stage().empty() ? e.in_stage("compressing") : e;
}

}  // namespace graft
