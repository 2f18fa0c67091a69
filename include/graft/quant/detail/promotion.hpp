#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/numeric.hpp>
#include <graft/core/progress.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// A tensor that can be *promoted*: left in float, or given more bits.
struct promotable {
  std::size_t id;
  double noise;     ///< What rounding it adds to the outputs, as predicted.
  double cost = 1;  ///< Of promoting it.
};

using site_ids = std::vector<std::size_t>;

inline void sort_by_need(std::vector<promotable>& sites) {
  std::ranges::stable_sort(sites, std::greater{}, [](const promotable& p) { return p.noise / p.cost; });
}

/// Mixed precision for a size: takes each tensor that the budget still covers, the neediest first. Small ones
/// can crowd out a large one that matters more than all of them, so it also tries with the noisiest in front.
inline site_ids best_within(std::vector<promotable> sites, double budget) {
  const auto fill = [&sites, budget] {
    std::pair<double, site_ids> taken;
    double left = budget;
    for (const promotable& site : sites) {
      if (site.cost > left) continue;
      left -= site.cost;
      taken.first += site.noise;
      taken.second.push_back(site.id);
    }
    return taken;
  };
  if (sites.empty()) return {};
  sort_by_need(sites);
  const auto by_need = fill();
  const auto noisiest = std::ranges::max_element(sites, {}, &promotable::noise);
  std::rotate(sites.begin(), noisiest, noisiest + 1);
  return std::max(by_need, fill()).second;
}

/// The same, of the tensors that are noisier for their cost than the average one.
inline site_ids neediest(std::vector<promotable> sites, double budget) {
  double noise = 0;
  double cost = 0;
  for (const promotable& site : sites) {
    noise += site.noise;
    cost += site.cost;
  }
  std::erase_if(sites, [&](const promotable& site) { return site.noise * cost <= noise * site.cost; });
  return best_within(std::move(sites), budget);
}

/// Mixed precision by predictions alone: the fewest tensors that leave no more than this noise.
inline site_ids enough_for(std::vector<promotable> sites, double most_noise) {
  sort_by_need(sites);
  for (; !sites.empty() && sites.back().noise <= most_noise; sites.pop_back())
    most_noise -= sites.back().noise;
  site_ids chosen;
  for (const promotable& site : sites) chosen.push_back(site.id);
  return chosen;
}

/// Mixed precision for an SQNR: finds few tensors to promote so that the outputs reach a goal. The predicted
/// noise orders the tensors and suggests how many to take, and whole runs decide.
class promotion_search {
 public:
  static constexpr std::size_t most_steps = 10;  ///< For each of the two lists.
  static constexpr std::size_t most_trials = 2 * most_steps + 2;

  /// `trial` gives the SQNR with some tensors promoted, and `start` is that with none.
  promotion_search(double goal, double start, function_ref<double(const site_ids&)> trial)
      : goal_{goal}, trial_{trial}, tried_{{{}, start}} {}

  /// Weights take bytes and activations only time, so weights go only if all the activations are not enough.
  /// Promoting everything is taken to be enough, and is not tried.
  site_ids run(std::vector<promotable> activations, std::vector<promotable> weights) {
    const progress_stage stage{"searching for the tensors that need more bits"};
    stage_ = &stage;
    total_ = activations.size() + weights.size();
    sort_by_need(activations);
    sort_by_need(weights);
    const site_ids needed =
        with_first({}, weights, fewest(with_first({}, activations, activations.size()), weights));
    const bool is_all = !weights.empty() && needed.size() == weights.size();
    return with_first(needed, activations, is_all ? activations.size() : fewest(needed, activations));
  }

 private:
  static site_ids with_first(site_ids base, const std::vector<promotable>& ranked, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) base.push_back(ranked[i].id);
    return base;
  }

  double sqnr_with(const site_ids& promoted) {
    if (promoted.size() == total_) return std::numeric_limits<double>::infinity();
    stage_->reach(tried_.size() - 1, most_trials);
    site_ids key = promoted;
    std::ranges::sort(key);
    const auto [entry, is_new] = tried_.try_emplace(std::move(key));
    if (is_new) entry->second = trial_(promoted);
    return entry->second;
  }

  /// How many of `ranked` have to join `base`, given that all are enough. Between a count that is too few and
  /// one that is enough, the measured noise is taken to fall as the predicted one does. Every other step
  /// halves instead, in case it does not.
  std::size_t fewest(const site_ids& base, const std::vector<promotable>& ranked) {
    const auto sqnr_at = [&](std::size_t count) { return sqnr_with(with_first(base, ranked, count)); };
    const auto noise_of = [](double sqnr) { return std::pow(10, -sqnr / 10); };
    if (sqnr_at(0) >= goal_) return 0;
    std::vector<double> removed{0};
    for (const promotable& site : ranked) removed.push_back(removed.back() + site.noise);
    std::size_t low = 0;
    std::size_t high = ranked.size();
    for (std::size_t step = 0; step < most_steps && high - low > 1; ++step) {
      const double too_much = noise_of(sqnr_at(low));
      const double share = (too_much - noise_of(goal_)) / (too_much - noise_of(sqnr_at(high)));
      std::size_t next = (low + high) / 2;
      if (is_finite(share) && (step < 2 || step % 2 == 1)) {
        const auto enough = std::ranges::lower_bound(removed, std::lerp(removed[low], removed[high], share));
        next = std::clamp(to_size(enough - removed.begin()), low + 1, high - 1);
      }
      (sqnr_at(next) >= goal_ ? high : low) = next;
    }
    return high;
  }

  double goal_;
  function_ref<double(const site_ids&)> trial_;
  std::map<site_ids, double> tried_;
  std::size_t total_ = 0;
  const progress_stage* stage_ = nullptr;
};

}  // namespace graft::quant::detail
