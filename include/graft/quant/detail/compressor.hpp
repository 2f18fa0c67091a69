#pragma once

#include <graft/core/progress.hpp>
#include <graft/core/readable_size.hpp>
#include <graft/ir/infer.hpp>
#include <graft/lower/compile.hpp>
#include <graft/lower/detail/expand.hpp>
#include <graft/lower/runnable.hpp>
#include <graft/passes/context.hpp>
#include <graft/quant/compress_options.hpp>
#include <graft/quant/compress_report.hpp>
#include <graft/quant/detail/check.hpp>
#include <graft/quant/detail/monotone_search.hpp>
#include <graft/quant/detail/rewriting.hpp>
#include <graft/quant/detail/step_allocation.hpp>
#include <graft/rules/catalogue.hpp>
#include <graft/weights/detail/layer_emitter.hpp>
#include <graft/weights/detail/sites.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace graft::quant::detail {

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

/// The stages of `pipeline` for entropy coded weights. Their steps are continuous, so one number, the
/// coarseness of `step_allocation`, is searched for, and what is emitted is a program.
template <class Lazy>
class compressor {
 public:
  compressor(const model& original, const compress_options& options)
      : original_{original},
        options_{options},
        model_{original},
        data_{options.checking, options.compiling.passes.rules.pool} {
    report_.bytes_before = original.source_bytes != 0 ? original.source_bytes : stored_bytes(model_.graph());
  }

  std::pair<program, compress_report> run(
      function_ref<comparison(const program&, const compare_options&)> compare) && {
    weights::detail::exclusions excluded{options_.exclude};
    lower::expand_functions(model_);
    ir::infer_shapes(model_.graph());
    if (options_.compiling.optimize) excluded.shield_during(model_.graph(), [&] { rewrite(); });
    weights::detail::weight_plan plan{model_.graph(), options_.weight_rules, excluded};
    for (const weights::detail::planned_tensor* weight : plan.due()) {
      weights::detail::require_finite(*weight, data_.pool());
      floats_.push_back(stored_.emplace_back(weight->stored).contents());
    }
    if (stored_.empty()) say(severity::warning, "no weight was compressed");

    candidate made = std::visit([&](const auto& aim) { return meet(aim); }, options_.aim);
    if (options_.check) check(compare(made.compiled, data_.judging()));
    describe(plan.reports(), made);
    return {std::move(made.compiled), std::move(report_)};
  }

 private:
  static constexpr int most_trials = 14;

  struct candidate {
    program compiled;
    std::vector<weights::detail::compressed_weight> streams;
    std::size_t bytes;
    double coarseness = 0;
    double reached = 0;  ///< The ratio or the SQNR, in a search.
  };

  void say(severity level, std::string message) const {
    emit(options_.compiling.passes.diagnostics, {level, "compressing", std::move(message)});
  }

  void rewrite() {
    pass_options chosen = options_.compiling.passes;
    keep_weights_tied(chosen.rules);
    report_.rewrites =
        pass_context{chosen}.rewrite(model_, {.own = {chosen.rewrites}, .built_in = {catalogue::table()}});
  }

  /// From the first call on, the model holds streams instead of floats.
  candidate compile_with(function_ref<weights::detail::compressed_weight(std::size_t)> round) {
    if (!std::exchange(has_decoders_, true)) {
      for (const weights::stored_tensor& weight : stored_)
        weights::detail::emit_stream_decoder(*weight.value);
    }
    std::vector<weights::detail::compressed_weight> streams;
    for (const progress_stage stage{"rounding weights"}; const weights::stored_tensor& weight : stored_) {
      stage.reach(streams.size(), stored_.size());
      streams.push_back(round(streams.size()));
      weight.value->info = value_info::of(streams.back().stream);
    }
    program compiled = graft::compile(model_, options_.compiling);
    const std::size_t bytes = file_size(compiled);
    return {std::move(compiled), std::move(streams), bytes};
  }

  candidate compile_at(const step_allocation& steps, double coarseness) {
    candidate made = compile_with([&](std::size_t i) { return steps.compress(i, coarseness); });
    made.coarseness = coarseness;
    return made;
  }

  candidate meet(const goal::error& aim) {
    return compile_with([&](std::size_t i) {
      return weights::detail::compress_to_error(floats_[i], stored_[i].leading().axis,
                                                {aim.relative, aim.tolerance, aim.max_iterations},
                                                data_.pool());
    });
  }

  candidate meet(const goal::closed_form& aim) {
    return compile_with([&](std::size_t i) {
      return weights::detail::compress_in_closed_form(floats_[i], aim.k, aim.tolerance, data_.pool());
    });
  }

  /// Takes the candidate whose ratio is nearest, and stops early at one that is a little over.
  candidate meet(const goal::ratio& aim) {
    std::size_t other_bytes = stored_bytes(model_.graph());
    for (const tensor& weight : floats_) other_bytes -= weight.bytes().size();
    const step_allocation steps = allocate();
    const auto before = static_cast<double>(report_.bytes_before);
    const double bytes = before / aim.times;
    const double bits_per_byte = 8 / steps.elements();
    const auto [finest, coarsest] = steps.range();
    const auto miss = [&](const candidate& c) { return std::abs(c.reached / aim.times - 1.0001); };
    std::optional<candidate> best;
    monotone_search{finest, coarsest, bytes / 1.009 * bits_per_byte, bytes * bits_per_byte, 0.9, most_trials}
        .run(steps.coarseness_for_bytes(bytes - static_cast<double>(other_bytes)), [&](double coarseness) {
          candidate made = compile_at(steps, coarseness);
          const auto size = static_cast<double>(made.bytes);
          made.reached = before / size;
          say(severity::note, text("tried a ratio of ", graft::detail::with_decimals(made.reached, 2)));
          if (!best || miss(made) < miss(*best)) best = std::move(made);
          return size * bits_per_byte;
        });
    const double reached = best.value().reached;
    require(std::abs(reached / aim.times - 1) <= 0.01, "a ratio of ", aim.times,
            " cannot be met; the nearest that can is ",
            graft::detail::with_decimals(reached, reached < 2 ? 3 : 2));
    return std::move(best).value();
  }

  /// The held-out samples decide. The others, which the rounding was fitted to, seldom ask for more.
  candidate meet(const goal::min_sqnr& aim) {
    if (aim.decibels == 0) return meet(goal::error{});
    const step_allocation steps = allocate();
    sqnr_goal bound{aim.decibels, true, {baseline{original_, data_.judging()}}};
    candidate found = smallest_that_meets(bound, steps, steps.coarseness_for_sqnr(aim.decibels));
    if (data_.has_held_out()) {
      sqnr_goal on_all{aim.decibels, true, {baseline{original_, data_.all()}}};
      if (on_all.reached_by({{as_runnable(found.compiled)}}) < std::min(found.reached, aim.decibels)) {
        bound.judges.push_back(on_all.judges[0]);
        found = smallest_that_meets(bound, steps, found.coarseness);
      }
    }
    require_accurate(
        found.reached >= aim.decibels, "an SQNR of ", aim.decibels, " dB cannot be met; ",
        is_finite(found.reached)
            ? "the nearest that can is " + graft::detail::decibels(std::floor(10 * found.reached) / 10)
            : "at every step tried, an output changed its shape or was no longer finite");
    return found;
  }

  /// Or else the one that comes nearest.
  candidate smallest_that_meets(sqnr_goal& bound, const step_allocation& steps, double start) {
    constexpr double slack = 0.3;
    const double least = bound.decibels;
    const auto [finest, coarsest] = steps.range();
    std::optional<candidate> best;
    monotone_search{finest, coarsest, least, least + slack, 6.02, most_trials}.run(
        start, [&](double coarseness) {
          candidate made = compile_at(steps, coarseness);
          const double reached = made.reached = bound.reached_by({{as_runnable(made.compiled)}});
          say(severity::note,
              text("tried ", readable_size(made.bytes), ", at ", graft::detail::decibels(reached)));
          if (!best || (best->reached < least ? reached > best->reached
                                              : reached >= least && made.bytes < best->bytes))
            best = std::move(made);
          return reached;
        });
    return std::move(best).value();
  }

  step_allocation allocate() {
    data_.hold_out(data_set::least_for_hessians);
    if (data_.has_held_out()) {
      say(severity::note, "measuring what each weight does to the outputs");
    } else {
      say(severity::warning,
          text(data_.has_samples() ? text("with under ", data_set::least_for_hessians, " different samples")
                                   : "without samples",
               ", bits go by the size of each weight and not by what the outputs need"));
    }
    step_allocation steps{model_, stored_, data_};
    if (data_.has_held_out() && steps.unmeasured() > 0) {
      say(severity::note,
          text(steps.unmeasured(), " of ", stored_.size(),
               " weights did not measurably move a float output, and count as the most sensitive"));
    }
    return steps;
  }

  void check(const comparison& moved) {
    report_.moved = moved;
    if (data_.has_held_out()) report_.held_out_sqnr = moved.worst_sqnr();
    report_.check = accept_lossy(moved, min_sqnr_of(options_));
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
      const weights::detail::weight_error lost =
          weights::detail::error_of(made.streams[i].stream, floats_[i], t.axis, data_.pool());
      t.bytes_after = made.streams[i].stream.size();
      t.step = made.streams[i++].step;
      t.error = lost.relative;
      t.sqnr = lost.sqnr;
    }
  }

  const model& original_;
  const compress_options& options_;
  model model_;
  data_set data_;
  std::vector<weights::stored_tensor> stored_;
  std::vector<tensor> floats_;
  bool has_decoders_ = false;
  compress_report report_;
};

}  // namespace graft::quant::detail
