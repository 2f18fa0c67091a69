#pragma once

#include <graft/quant/detail/emission.hpp>
#include <graft/quant/detail/judges.hpp>
#include <graft/quant/detail/layer_sensitivity.hpp>
#include <graft/quant/detail/static_tuning.hpp>

#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// Mixed precision: promotes tensors of a plan. Blocks get 8 bits, and all else is left in float.
template <class Lazy>
class allocation {
 public:
  allocation(plan& decided, emission<Lazy>& emit, const diagnostic_sink& diagnostics)
      : plan_{decided}, emit_{emit}, diagnostics_{diagnostics} {}

  double reached(sqnr_goal& goal, const plan& candidate) {
    return goal.reached_by(judges::forms_of(emit_(candidate.tidied()).quantized));
  }

  void widen_for(sqnr_goal& goal, double start) {
    const std::vector<promotable> narrow = emit_.blocks.value().sensitivities();
    const auto trial = [&](const site_ids& ids) {
      plan_.widened = ids;
      return announced(reached(goal, plan_), ids.size(), "in 8 bits");
    };
    plan_.widened = promotion_search{goal.decibels, start, trial}.run({}, narrow);
    if (plan_.widened.size() < narrow.size()) return;
    // Nothing is left to widen, so the bound itself has to do, without its margin.
    for (const runnable& form : judges::forms_of(emit_(plan_).quantized)) {
      for (baseline& before : goal.judges) accept_lossy(before.compare(form), goal.decibels);
    }
  }

  void widen_within(double ratio, std::size_t bytes_before) {
    const auto before = static_cast<double>(bytes_before);
    const auto bytes = [&] { return static_cast<double>(stored_bytes(emit_(plan_).quantized.graph())); };
    const double least = bytes();
    require(least <= before / ratio, "a ratio of ", ratio, " cannot be met; the nearest that can is ",
            graft::detail::with_decimals(std::floor(100 * before / least) / 100, 2));
    plan_.widened = best_within(emit_.blocks.value().sensitivities(), before / ratio - least);
    // Zero points that a Transpose needs show only in what is emitted.
    while (bytes() > before / ratio) plan_.widened.pop_back();
  }

  /// Without a goal.
  void widen_neediest() {
    block_rounding& blocks = emit_.blocks.value();
    plan_.widened = neediest(blocks.sensitivities(), blocks.spare_bytes());
  }

  /// Returns their names.
  std::vector<std::string> leave_in_float(sqnr_goal& goal, double start, const sample_set& probes) {
    const float_candidates sites = measure(probes);
    if (emit_.layers && emit_.layers->dynamic) {
      site_ids all;
      for (const promotable& site : sites.activations) all.push_back(site.id);
      plan_.bars_fusion = reached(goal, leaving(sites, all)) < goal.decibels;
    }
    std::pair<double, site_ids> best{start, {}};
    const auto trial = [&](const site_ids& ids) {
      const double found = announced(reached(goal, leaving(sites, ids)), ids.size(), "in float");
      if (found > best.first + measurable_gain) best = {found, ids};
      return found;
    };
    site_ids chosen = promotion_search{goal.decibels, start, trial}.run(sites.activations, sites.weights);
    if (chosen.size() == sites.names.size()) {
      require_accurate(!goal.is_bound, "no model with anything quantized reaches ", goal.decibels,
                       " dB; the best was ", graft::detail::decibels(best.first),
                       ". Ask for a lower minimum SQNR");
      chosen = best.second;
    }
    return settle(sites, chosen);
  }

  /// By the predictions alone, for samples that only stand in: until the activations make half the noise that
  /// the default goal allows.
  std::vector<std::string> leave_loud_activations(const sample_set& probes) {
    const float_candidates sites = measure(probes);
    return settle(sites, enough_for(sites.activations, std::pow(10, -worrying_sqnr / 10) / 2));
  }

 private:
  double announced(double reached, std::size_t promoted, std::string_view to) const {
    emit(diagnostics_, {severity::note, "quantizing",
                        text("tried ", promoted, promoted == 1 ? " tensor " : " tensors ", to, ", at ",
                             graft::detail::decibels(reached))});
    return reached;
  }

  float_candidates measure(const sample_set& probes) {
    const plan tidy = plan_.tidied();
    return measure_layers(tidy, emit_(tidy).stored,
                          emit_.layers.value_or(config{.weights = emit_.options.encoding}), probes);
  }

  [[nodiscard]] plan leaving(const float_candidates& sites, const site_ids& ids) const {
    plan fewer = plan_;
    for (const std::size_t id : ids) fewer.floats.emplace(sites.names[id], "is kept in float for accuracy");
    return fewer;
  }

  std::vector<std::string> settle(const float_candidates& sites, const site_ids& chosen) {
    plan_ = leaving(sites, chosen);
    std::vector<std::string> names;
    for (const std::size_t id : chosen) names.push_back(sites.names[id]);
    return names;
  }

  plan& plan_;
  emission<Lazy>& emit_;
  const diagnostic_sink& diagnostics_;
};

}  // namespace graft::quant::detail
