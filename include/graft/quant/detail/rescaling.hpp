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

// Cross-layer equalization, after Nagel et al., "Data-Free Quantization Through Weight Equalization and Bias
// Correction" (2019), and smoothing, after Xiao et al., "SmoothQuant: Accurate and Efficient Post-Training
// Quantization for Large Language Models" (2022).
namespace graft::quant::detail {

/// All the channels of an activation share one scale, so the small ones get few codes. Both of these divide
/// each channel by a factor, and multiply the weights that read it by the same.
enum class rescaling : std::uint8_t {
  equalization,  ///< The layers that make the channel take the division, also across residual sums.
  smoothing,     ///< A normalization takes it, or else a new Mul.
};

/// A channel's factor is peak^toward_equal / gain^(toward_weights / 2).
struct factor_recipe {
  double toward_equal;
  double toward_weights;
  /// This share of the channels, the quietest, count as equally loud. After a Gelu or in a late layer, most
  /// channels are quiet only because no sample activated them, so only the outliers' peaks can be trusted.
  double quiet_share;
};

inline constexpr std::array<factor_recipe, 14> factor_recipes{{{0.25, 0, 0},
                                                               {0.5, 0, 0},
                                                               {0.75, 0, 0},
                                                               {0.5, 0.25, 0},
                                                               {0.75, 0.25, 0},
                                                               {0.5, 0.5, 0},
                                                               {0.5, 0, 0.5},
                                                               {0.75, 0, 0.5},
                                                               {0.5, 0.25, 0.5},
                                                               {0.5, 0, 0.9},
                                                               {0.75, 0, 0.9},
                                                               {1, 0, 0.9},
                                                               {0.75, 0, 0.98},
                                                               {1, 0, 0.98}}};

template <class T>
T quantile(std::vector<T> values, double share) {
  const auto place =
      values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

/// A typical channel gets 1, and so does one that was always zero.
inline std::vector<float> factors_for(const noise_model& noise, const factor_recipe& recipe) {
  constexpr double least_share = 0x1p-10;
  const std::vector<double>& gains = noise.gains();
  const double top_gain = *std::max_element(gains.begin(), gains.end());
  if (top_gain <= 0) return std::vector<float>(gains.size(), 1);
  const double quiet = std::max(quantile(noise.peaks(), recipe.quiet_share), least_share);
  std::vector<float> factors;
  for (std::size_t c = 0; c < gains.size(); ++c) {
    const double strength = std::max(std::sqrt(gains[c] / top_gain), least_share);
    factors.push_back(static_cast<float>(std::pow(std::max(noise.peaks()[c], quiet), recipe.toward_equal) /
                                         std::pow(strength, recipe.toward_weights)));
  }
  const float typical = quantile(factors, 0.75);
  for (std::size_t c = 0; c < gains.size(); ++c) factors[c] = noise.peaks()[c] > 0 ? factors[c] / typical : 1;
  return factors;
}

/// Factors are fitted to `some` samples and judged on `all`. If the noise is r times larger there, they are
/// overfitted, and it is multiplied by r² more: new inputs would saturate, which hurts more than a coarse
/// step.
inline std::optional<std::vector<float>> best_factors(const noise_model& some, const noise_model& all,
                                                      double least_gain) {
  const auto noise = [&](std::span<const float> factors) {
    const double on_all = all(factors);
    const double overfit = std::max(1.0, on_all / some(factors));
    return on_all * overfit * overfit;
  };
  std::optional<std::vector<float>> best;
  double least = noise(std::vector<float>(all.gains().size(), 1)) / least_gain;
  if (least <= 0) return best;
  for (const factor_recipe& recipe : factor_recipes) {
    std::vector<float> factors = factors_for(some, recipe);
    if (const double found = noise(factors); found < least)
      std::tie(best, least) = std::pair{std::move(factors), found};
  }
  return best;
}

/// Rescales the groups of channels in an annotated model where that should lower the noise, and returns how
/// many there were. `some` is from a part of the samples behind `all`. The float answers stay, up to
/// rounding; statistics and limits have to be found anew.
inline std::size_t rescale(model& m, const statistics& some, const statistics& all, rescaling kind,
                           const config& how = {}) {
  constexpr double worth_folding = 1.1;
  constexpr double worth_a_mul = 1.6;
  constexpr std::uint64_t least_values = 128;  // In each channel. Fewer say little about its peak.
  ir::infer_shapes(m.graph());
  group_finder finder{m.graph(), how};
  std::set<std::string> grouped;
  std::vector<std::pair<channel_group, std::vector<float>>> chosen;
  for (const quantizer& q : quantizer::all_in(m.graph())) {
    if (q.is_weight() || grouped.contains(q.name())) continue;
    std::optional<channel_group> group = finder.find(q);
    if (!group) continue;
    for (const quantizer& member : group->activations) grouped.insert(member.name());
    if (group->is_made_by_layers != (kind == rescaling::equalization)) continue;
    const auto is_well_known = [&](const quantizer& member) {
      return some.of(member.name()).values.total() >= least_values * group->channels;
    };
    if (!std::all_of(group->activations.begin(), group->activations.end(), is_well_known)) continue;
    if (auto factors = best_factors({*group, some, how}, {*group, all, how},
                                    group->needs_mul ? worth_a_mul : worth_folding))
      chosen.emplace_back(*std::move(group), *std::move(factors));
  }
  // Only now, as the statistics describe the weights as they were.
  for (const auto& [group, factors] : chosen) group.rescale(factors);
  return chosen.size();
}

/// SmoothQuant without samples, for output layers that are tied to an embedding. The last normalization of a
/// language model makes outliers that would leave the other channels a code or two. Its gain shows where they
/// are, so the weight takes over the square root of each large gain.
inline void smooth_tied_layers(model& m, const config& how) {
  constexpr float worth_it = 2;
  ir::infer_shapes(m.graph());
  group_finder finder{m.graph(), how};
  for (const quantizer& q : quantizer::all_in(m.graph())) {
    const ir::node* maker = before_moves(q.source()).producer();
    if (maker == nullptr ||
        !is_among<ops::family<ops::layer_normalization, ops::rms_normalization, ops::mul>>(maker))
      continue;
    const tensor gain = maker->input(maker->input(1)->constant() ? 1 : 0)->constant();
    const std::optional<channel_group> group = gain ? finder.find(q) : std::nullopt;
    if (!group || group->tables.empty() || gain.size() != group->channels) continue;
    std::vector<float> factors = gain.to_vector<float>();
    for (float& factor : factors) factor = is_finite(factor) ? std::abs(factor) : 0;
    const float typical = quantile(factors, 0.5);
    if (typical == 0) continue;
    for (float& factor : factors) factor = std::sqrt(std::clamp(factor / typical, 1.0F, 1024.0F));
    if (std::ranges::max(factors) >= worth_it) group->rescale(factors);
  }
}

}  // namespace graft::quant::detail
