#pragma once

// The definition of `compare_layers`.
#include <graft/core/progress.hpp>
#include <graft/measure/compare.hpp>
#include <graft/measure/compare_layers.hpp>
#include <graft/measure/detail/layer_meter.hpp>
#include <graft/measure/detail/layer_operands.hpp>
#include <graft/measure/detail/lockstep.hpp>
#include <graft/measure/detail/operator_names.hpp>
#include <graft/measure/detail/reference_runs.hpp>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graft {
namespace detail {

/// The figures of one pair. The first pass over the samples gives the accumulated error, and tells whether
/// the channels were rescaled; the second gives the layer's own.
class layer_tally {
 public:
  layer_tally(const layer_pair& pair, bool may_be_rescaled)
      : found_{std::string{pair.name}, pair.reference->producer()->name, pair.op} {
    if (may_be_rescaled && !pair.reference->is_output()) fits_ = {channel_fit{1}, channel_fit{-1}};
  }

  /// Returns how many elements it compared.
  std::size_t add_accumulated(const tensor& reference, const tensor& candidate) {
    if (!measure(reference, candidate)) return 0;
    if (!std::exchange(ran_, true)) found_.shape = reference.shape();
    found_.reference.add(reference.values<float>());
    found_.candidate.add(candidate.values<float>());
    return reference.size();
  }

  /// Rounding errors also have a part that goes with the signal, but a small one. And factors are an error
  /// like any other unless the layers `downstream` undo them. Returns what is downstream of this layer's
  /// inputs.
  std::optional<double> end_first_pass(std::optional<double> downstream) {
    constexpr double unmistakable = 30;  // dB; the factors are off by 3% or more.
    constexpr double least_recovery = 3;
    constexpr double least_gain = 6;
    const double plain = found_.accumulated_sqnr = std::exchange(meter_, {}).sqnr();
    if (is_nan(plain) || plain > unmistakable || !downstream || *downstream < plain + least_recovery)
      fits_.clear();
    double to_beat = plain + least_gain;
    for (const channel_fit& fit : std::exchange(fits_, {})) {
      if (!fit.is_usable() || fit.sqnr() <= to_beat) continue;
      found_.accumulated_sqnr = to_beat = fit.sqnr();
      fits_ = {channel_fit{fit.axis()}};
    }
    found_.rescaled = !fits_.empty();
    if (found_.rescaled || !has_result()) return downstream;
    return is_nan(plain) ? std::numeric_limits<double>::lowest() : plain;
  }

  /// Returns what the candidate would have computed without any error.
  tensor add_own(const tensor& reference, const tensor& candidate) {
    if (!measure(reference, candidate)) return {};
    return (found_.rescaled ? fits_[0].rescaled(reference) : reference).converted(candidate.type());
  }

  [[nodiscard]] bool is_reshaped() const { return reshaped_; }
  [[nodiscard]] bool has_result() const { return ran_ && !reshaped_; }

  [[nodiscard]] compared_layer result() && {
    found_.own_sqnr = found_.rescaled && !is_nan(meter_.sqnr()) ? fits_[0].sqnr() : meter_.sqnr();
    return std::move(found_);
  }

 private:
  bool measure(const tensor& reference, const tensor& candidate) {
    if (!is_float(reference.type())) return false;
    reshaped_ = reshaped_ || reference.shape() != candidate.shape() || !is_float(candidate.type());
    if (reshaped_ || reference.size() == 0) return false;
    const elements<float> a = reference.values<float>();
    const elements<float> b = candidate.values<float>();
    meter_.add(a, b);
    for (channel_fit& fit : fits_) fit.add(reference.shape(), a, b);
    return true;
  }

  compared_layer found_;
  bool ran_ = false;
  bool reshaped_ = false;
  layer_meter meter_;
  std::vector<channel_fit> fits_;
};

class layer_comparer {
 public:
  layer_comparer(const model& reference, model candidate, const compare_options& how,
                 const layer_options& options)
      : runs_{reference, common_interface(reference, candidate), how},
        candidate_{std::move(candidate)},
        options_{options} {
    ir::infer_shapes(candidate_.graph());
    pairs_ = pair_by_name(runs_.original().source.graph(), candidate_.graph());
    found_.unpaired = std::erase_if(pairs_, [](const layer_pair& pair) { return pair.candidate == nullptr; });
    for (const layer_pair& pair : pairs_) tallies_.emplace_back(pair, options.allow_rescaling);
  }

  layer_comparison run() && {
    if (pairs_.empty()) return std::move(found_);
    operand_watch operands{candidate_.graph(), pairs_};
    measure_accumulated(operands);
    end_first_pass();
    if (found_.why_not_run.empty()) measure_own();
    if (!found_.why_not_run.empty()) return {.why_not_run = std::move(found_.why_not_run)};

    for (std::size_t i = 0; i < tallies_.size(); ++i) {
      found_.reshaped += tallies_[i].is_reshaped() ? 1U : 0U;
      if (tallies_[i].has_result())
        found_.layers.emplace_back(std::move(tallies_[i]).result()).operands = operands.of(i);
    }
    return std::move(found_);
  }

 private:
  static double share(std::size_t part, std::size_t whole) {
    return part < whole ? static_cast<double>(part) / static_cast<double>(whole) : 1;
  }

  /// Makes runs for as long as `step`, which makes one, says so.
  void walk(function_ref<bool(const lockstep&, const reference_run&)> step) {
    std::optional<lockstep> both;
    std::string breakdown;
    const std::string why_not_run = runs_.walk([&](const reference_run& run) {
      try {
        if (!both) {
          both.emplace(runs_.original().source, candidate_, pairs_,
                       evaluator_options{.pool = runs_.options().pool, .seed = runs_.options().seed});
        }
        return step(*both, run);
      } catch (const error& e) {
        breakdown = text("the changed model fails: ", run.given.origin, ": ", e.what());
        return false;
      }
    });
    found_.why_not_run = breakdown.empty() ? why_not_run : breakdown;
  }

  void measure_accumulated(operand_watch& operands) {
    carried_state state = runs_.fresh_state();
    std::size_t compared = 0;
    const progress_stage stage{"comparing layers"};
    const auto on_pair = [&](std::size_t i, const tensor& reference, const tensor& candidate) {
      compared += tallies_[i].add_accumulated(reference, candidate);
      return tensor{};
    };
    const auto on_value = [&](const ir::value& v, const tensor& contents) { operands.see(v, contents); };
    walk([&](const lockstep& both, const reference_run& run) {
      state.keep(both.run(run.inputs, state.inputs_for(run.given), run.number, {on_pair, on_value}));
      found_.made_up_runs += run.made_up ? 1U : 0U;
      stage.reach(std::max({run.given.position.value_or(0), share(found_.runs + 1, options_.most_runs),
                            share(compared, options_.most_elements)}));
      return ++found_.runs < options_.most_runs && compared < options_.most_elements;
    });
  }

  /// Walks backwards, to tell each layer the lowest SQNR of the next ones that are not rescaled.
  void end_first_pass() {
    const ir::graph& main = runs_.original().source.graph();
    std::vector<std::optional<double>> downstream(main.value_id_limit());
    const auto lower = [](std::optional<double>& known, std::optional<double> other) {
      if (!known || (other && *other < *known)) known = other;
    };
    std::size_t pairs_left = pairs_.size();
    for (auto n = main.nodes().rbegin(); n != main.nodes().rend(); ++n) {
      std::optional<double> onward;
      for (std::size_t i = n->output_count(); i-- > 0;) {
        const std::optional<double> after = downstream[n->output(i).id()];
        const bool is_paired = pairs_left > 0 && pairs_[pairs_left - 1].reference == &n->output(i);
        lower(onward, is_paired ? tallies_[--pairs_left].end_first_pass(after) : after);
      }
      for (const ir::value* operand : n->inputs()) {
        if (operand != nullptr && !is_one_of(*n, {"Shape", "Size"})) lower(downstream[operand->id()], onward);
      }
    }
  }

  void measure_own() {
    std::size_t made = 0;
    const progress_stage stage{"trying each layer alone"};
    const auto on_pair = [&](std::size_t i, const tensor& reference, const tensor& candidate) {
      return tallies_[i].add_own(reference, candidate);
    };
    const auto ignore = [](const ir::value& /*v*/, const tensor& /*contents*/) {};
    walk([&](const lockstep& both, const reference_run& run) {
      static_cast<void>(both.run(run.inputs, run.inputs, run.number, {on_pair, ignore}));
      stage.reach(made + 1, found_.runs);
      return ++made < found_.runs;
    });
  }

  reference_runs runs_;
  model candidate_;
  layer_options options_;
  std::vector<layer_pair> pairs_;
  std::vector<layer_tally> tallies_;
  layer_comparison found_;
};

}  // namespace detail

template <class>
layer_comparison compare_layers(const model& reference, const model& candidate, const compare_options& how,
                                const layer_options& options) {
  return detail::layer_comparer{reference, candidate, how, options}.run();
}

}  // namespace graft
