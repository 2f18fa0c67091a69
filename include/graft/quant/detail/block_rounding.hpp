#pragma once

#include <graft/quant/detail/probes.hpp>
#include <graft/quant/detail/promotion.hpp>
#include <graft/quant/detail/sensitivity.hpp>
#include <graft/quant/detail/weight_statistics.hpp>
#include <graft/quant/quantize_options.hpp>
#include <graft/weights/detail/blocks.hpp>
#include <graft/weights/detail/channel_feedback.hpp>
#include <graft/weights/detail/store.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// Blocks run along the longest axis but that of the channels. Nothing if they would be so short that their
/// scales took more than the codes save.
inline std::optional<weights::blocking> blocking_of(const weights::stored_tensor& stored, std::size_t size) {
  constexpr std::int64_t shortest_axis = 16;
  const std::optional<std::size_t> channels = stored.leading().axis;
  if (!channels) return std::nullopt;
  extents others = stored.contents().shape();
  others[*channels] = 0;
  const auto longest = std::max_element(others.begin(), others.end());
  if (*longest < shortest_axis) return std::nullopt;
  return weights::blocking{to_size(longest - others.begin()), size};
}

/// Rounds the weights of a model in blocks, with error feedback if there are samples to fit it to. Those that
/// blocks do not suit get 8 bits and a scale for each channel. A weight's number is its place among those
/// that are due.
class block_rounding {
 public:
  static constexpr int wide_bits = 8;

  block_rounding(const model& m, const quantize_options& options, weights::detail::exclusions excluded,
                 const data_set& data)
      : model_{inferred_copy(m)},
        plan_{model_.graph(), options.weight_rules, excluded},
        how_{options.encoding},
        has_bound_{options.min_sqnr.value_or(0) != 0},
        data_{&data} {
    for (const weights::detail::planned_tensor* next : plan_.due()) {
      if (blocking_of(next->stored, how_.block)) {
        weights::detail::require_finite(*next, data.pool());
        places_.emplace(asked_.size(), blocked_.size());
        blocked_.push_back(next->stored);
      }
      asked_.push_back(bits_asked_for(*next->stored.value, options.bits_for));
    }
    if (blocked_.empty() || !options.error_feedback) return;
    if (const std::optional<data_set> fitting = data.for_fitting(model_, 16))
      seen_ = gather_hessians(model_, blocked_, fitting->split_calibration(), gradients::estimated, true);
  }

  [[nodiscard]] bool is_fitted() const { return !seen_.hessians.empty(); }

  weights::encoded_weight round(const weights::detail::planned_tensor& weight, std::size_t number,
                                bool is_wide) {
    if (!places_.contains(number))
      return weights::detail::round_to_nearest(weight, {asked_[number].value_or(wide_bits)}, data_->pool());
    if (is_wide && widens_by_rows(places_.at(number))) return by_rows(weight, places_.at(number));
    return in_blocks(places_.at(number), asked_[number].value_or(is_wide ? wide_bits : how_.bits));
  }

  /// The weights that could take 8 bits, each at the cost of the bytes that this adds. Without samples, a
  /// weight's own error stands for its noise.
  std::vector<promotable> sensitivities() {
    std::vector<promotable> found;
    std::vector<rounded_value> sites;
    for (const auto& [number, i] : places_) {
      if (asked_[number] || how_.bits >= wide_bits) continue;
      const weights::encoded_weight& narrow = in_blocks(i, how_.bits);
      sites.push_back(
          {blocked_[i].value,
           [&narrow](const tensor& exact) { return weights::detail::decoded(narrow, exact.type()); }, true,
           is_fitted() && seen_.hessians[i].outputs != nullptr});
      const std::size_t wide_bytes =
          narrow.codes.size() +
          (widens_by_rows(i) ? 5 * to_size(narrow.codes.shape()[0]) : narrow.scales.bytes().size());
      found.push_back({number, std::pow(10, -narrow.sqnr / 10),
                       std::max(static_cast<double>(wide_bytes) - bytes_of(narrow), 1.0)});
    }
    if (seen_.probes.empty() || found.empty()) return found;
    const std::vector<std::optional<double>> noise =
        output_noise(model_, sites, seen_.probes, data_->all(), gradients::estimated);
    // A weight that no sample reached may matter to other inputs, so it counts as ruinous.
    for (std::size_t i = 0; i < found.size(); ++i) found[i].noise = noise[i].value_or(1);
    return found;
  }

  /// What widening may add before the blocks average 5.4 bits a weight, a sixth of float32.
  double spare_bytes() {
    constexpr double most_bits = 5.4;
    double spare = 0;
    for (const auto& [number, i] : places_) {
      if (asked_[number]) continue;
      const weights::encoded_weight& narrow = in_blocks(i, how_.bits);
      spare += most_bits / 8 * static_cast<double>(narrow.codes.size()) - bytes_of(narrow);
    }
    return spare;
  }

 private:
  static double bytes_of(const weights::encoded_weight& w) {
    return static_cast<double>(w.codes.bytes().size() + w.scales.bytes().size() +
                               w.zero_points.bytes().size());
  }

  /// At 8 bits, blocks gain an embedding too little for their scales, unless a bound asks for all there is.
  [[nodiscard]] bool widens_by_rows(std::size_t i) const {
    return !has_bound_ && blocked_[i].leading().rule->is_lookup;
  }

  weights::encoded_weight by_rows(const weights::detail::planned_tensor& table, std::size_t i) const {
    weights::encoded_weight nearest = weights::detail::round_to_nearest(table, {wide_bits}, data_->pool());
    if (!is_fitted() || !seen_.hessians[i].factor) return nearest;
    return weights::detail::with_feedback(std::move(nearest), blocked_[i].contents(), seen_.hessians[i],
                                          false, data_->pool());
  }

  const weights::encoded_weight& in_blocks(std::size_t i, int bits) {
    weights::encoded_weight& known = rounded_[{i, bits}];
    if (known.codes) return known;
    const tensor& weight = blocked_[i].contents();
    return known = weights::detail::encode_blocks(
               weight, blocking_of(blocked_[i], how_.block).value(), bits,
               seen_.hessians.empty() ? weights::detail::hessian::uniform(weight) : seen_.hessians[i],
               data_->pool());
  }

  model model_;
  weights::detail::weight_plan plan_;
  weights::encoding how_;
  bool has_bound_;
  const data_set* data_;
  std::vector<weights::stored_tensor> blocked_;
  std::map<std::size_t, std::size_t> places_;  ///< In `blocked_`, by number.
  std::vector<std::optional<int>> asked_;      ///< The user's own bits, by number.
  weight_statistics seen_;
  std::map<std::pair<std::size_t, int>, weights::encoded_weight> rounded_;  ///< By place and bits.
};

}  // namespace graft::quant::detail
