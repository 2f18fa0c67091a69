#pragma once

#include <graft/ir/model.hpp>
#include <graft/quant/detail/channel_groups.hpp>
#include <graft/quant/detail/noise_model.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace graft::quant {

/// All the channels of an activation share one scale, so the small ones get few codes. Both of these divide
/// each channel by a factor, and multiply the weights that read it by the same.
enum class rescaling : std::uint8_t {
  equalization,  ///< The layers that make the channel take the division, also across residual sums.
  smoothing,     ///< A normalization takes it, or else a new Mul.
};

namespace detail {

/// peak^toward_equal / gain^(toward_weights / 2), with 1 for the largest channel and for those never seen.
inline std::vector<float> factors_for(const noise_model& noise, double toward_equal, double toward_weights) {
  constexpr double least_share = 0x1p-10;
  const std::span<const double> gains = noise.gains();
  const double top_gain = *std::max_element(gains.begin(), gains.end());
  std::vector<float> factors;
  for (std::size_t c = 0; c < gains.size(); ++c) {
    const double peak = std::max(noise.peaks()[c], least_share);
    const double strength = std::max(std::sqrt(gains[c] / top_gain), least_share);
    factors.push_back(static_cast<float>(std::pow(peak, toward_equal) / std::pow(strength, toward_weights)));
  }
  std::vector<float> sorted = factors;
  std::sort(sorted.begin(), sorted.end());
  const float typical = sorted[sorted.size() * 3 / 4];
  for (std::size_t c = 0; c < gains.size(); ++c) factors[c] = noise.peaks()[c] > 0 ? factors[c] / typical : 1;
  return factors;
}

/// No exponent reaches 1: a channel that was quiet in the samples keeps room to be louder later.
inline std::optional<std::vector<float>> best_factors(const noise_model& noise, double least_gain) {
  constexpr std::array<std::pair<double, double>, 6> exponents{
      {{0.25, 0}, {0.5, 0}, {0.75, 0}, {0.5, 0.25}, {0.75, 0.25}, {0.5, 0.5}}};
  std::optional<std::vector<float>> best;
  double least = noise(std::vector<float>(noise.gains().size(), 1)) / least_gain;
  if (least <= 0) return best;
  for (const auto& [toward_equal, toward_weights] : exponents) {
    std::vector<float> factors = factors_for(noise, toward_equal, toward_weights);
    if (const double found = noise(factors); found < least)
      std::tie(best, least) = std::pair{std::move(factors), found};
  }
  return best;
}

}  // namespace detail

/// Rescales the groups of channels in an annotated model where that should lower the noise, and returns how
/// many there were. The float answers stay, up to rounding; statistics and limits have to be found anew.
inline std::size_t rescale(model& m, const statistics& seen, rescaling kind, const config& how = {}) {
  constexpr double worth_folding = 1.1;
  constexpr double worth_a_mul = 1.6;
  ir::infer_shapes(m.graph());
  std::set<std::string> grouped;
  std::vector<std::pair<detail::channel_group, std::vector<float>>> chosen;
  for (const quantizer& q : quantizer::all_in(m.graph())) {
    if (q.is_weight() || grouped.contains(q.name())) continue;
    std::optional<detail::channel_group> group = detail::group_finder::find(q, how);
    if (!group) continue;
    for (const quantizer& member : group->activations) grouped.insert(member.name());
    if (group->is_made_by_layers != (kind == rescaling::equalization)) continue;
    const detail::noise_model noise{*group, seen, how};
    if (auto factors = detail::best_factors(noise, group->needs_mul ? worth_a_mul : worth_folding))
      chosen.emplace_back(*std::move(group), *std::move(factors));
  }
  // Only now, as the statistics describe the weights as they were.
  for (const auto& [group, factors] : chosen) group.rescale(factors);
  return chosen.size();
}

}  // namespace graft::quant
