#pragma once

#include <graft/core/progress.hpp>
#include <graft/quant/detail/sensitivity.hpp>
#include <graft/quant/detail/weight_statistics.hpp>
#include <graft/weights/detail/rate_aware.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// Shares bits among weights, by reverse water-filling. The outputs' noise is least for a given size when
/// every element of every weight adds the same to it, so one number sets all the steps: a `coarseness` of c
/// gives each element 4^c / 12 of noise over signal. One more of it saves a bit for each weight, and costs 6
/// dB.
class step_allocation {
 public:
  /// Without samples, the same relative error is taken to cost the same in every weight.
  step_allocation(const model& m, std::span<const weights::stored_tensor> stored, const data_set& data)
      : pool_{&data.pool()} {
    const bool fits = data.has_held_out();
    weight_statistics sampled =
        fits ? gather_hessians(m, stored, data.split_calibration(), gradients::exact, false)
             : weight_statistics{};
    for (const progress_stage stage{"finding each weight's main directions"};
         shares_.size() < stored.size();) {
      const std::size_t i = shares_.size();
      stage.reach(i, stored.size());
      const tensor& weight = stored[i].contents();
      shares_.push_back(
          {{weight, fits ? std::move(sampled.hessians[i]) : weights::detail::hessian::uniform(weight),
            *pool_}});
    }
    if (fits) measure_gains(m, stored, sampled.probes, data.all());
    guess_other_gains();
  }

  /// How many weights the samples said nothing of.
  [[nodiscard]] std::size_t unmeasured() const { return unmeasured_; }

  [[nodiscard]] weights::detail::compressed_weight compress(std::size_t weight, double coarseness) const {
    return shares_[weight].coder.compress(std::exp2(coarseness) / shares_[weight].gain, *pool_);
  }

  /// Below the first and above the second, coarseness changes nothing.
  [[nodiscard]] std::pair<double, double> range() const {
    if (shares_.empty()) return {0, 0};
    double finest = std::numeric_limits<double>::max();
    double coarsest = 0;
    for (const share& each : shares_) {
      finest = std::min(finest, each.coder.finest_grain() * each.gain);
      coarsest = std::max(coarsest, each.coder.coarsest_grain() * each.gain);
    }
    return {std::log2(finest), std::log2(coarsest)};
  }

  [[nodiscard]] double elements() const {
    double count = 0;
    for (const share& each : shares_) count += each.size();
    return std::max(count, 1.0);
  }

  /// Estimates, from which a search can start.
  [[nodiscard]] double coarseness_for_sqnr(double decibels) const {
    return std::log2(12 * std::pow(10, -decibels / 10) / elements()) / 2;
  }
  [[nodiscard]] double coarseness_for_bytes(double bytes) const {
    auto [fine, coarse] = range();
    for (int halving = 0; halving < 24; ++halving) {
      const double middle = (fine + coarse) / 2;
      double bits = 0;
      for (const share& each : shares_)
        bits += each.size() * bits_per_code(each.natural_level() / std::exp2(middle));
      (bits > 8 * bytes ? fine : coarse) = middle;
    }
    return fine;
  }

 private:
  struct share {
    weights::detail::rate_aware_coder coder;
    double gain = 0;  ///< Its square turns the coder's cost into noise over signal.

    [[nodiscard]] double size() const { return static_cast<double>(coder.weight().size()); }
    [[nodiscard]] double natural_level() const { return coder.natural_grain() * gain; }
  };

  /// Of about normal codes with this mean magnitude.
  static double bits_per_code(double mean) { return std::log2(1 + 24 * mean * mean) / 2; }

  /// Rounds each weight as it will be rounded, since noise that is fed back travels unlike white noise, but
  /// finely enough for the model to answer in proportion.
  void measure_gains(const model& m, std::span<const weights::stored_tensor> stored,
                     std::span<const named_tensors> probes, const compare_options& options) {
    constexpr double probing_grain = 0.25;
    std::vector<double> costs(shares_.size());
    std::vector<rounded_value> sites;
    for (std::size_t i = 0; i < stored.size(); ++i) {
      sites.push_back({stored[i].value, [&, i](const tensor& /*exact*/) {
                         auto [weight, cost] = shares_[i].coder.rounded(
                             probing_grain * shares_[i].coder.natural_grain(), *pool_);
                         costs[i] = cost;
                         return weight;
                       }});
    }
    const std::vector<std::optional<double>> noise =
        output_noise(m, sites, probes, options, gradients::exact);
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      if (noise[i] && costs[i] > 0 && is_finite(costs[i])) shares_[i].gain = std::sqrt(*noise[i] / costs[i]);
    }
  }

  /// A weight without a measure is taken to suffer from a relative error as much as the worst of the others.
  void guess_other_gains() {
    double worst = 0;
    for (const share& each : shares_) worst = std::max(worst, each.natural_level() * std::sqrt(each.size()));
    for (share& each : shares_) {
      if (each.gain > 0) continue;
      each.gain = (worst > 0 ? worst : 1) / (each.coder.natural_grain() * std::sqrt(each.size()));
      ++unmeasured_;
    }
  }

  thread_pool* pool_;
  std::vector<share> shares_;
  std::size_t unmeasured_ = 0;
};

}  // namespace graft::quant::detail
