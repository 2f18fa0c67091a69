#pragma once

#include <graft/quant/detail/channel_groups.hpp>
#include <graft/quant/statistics.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

namespace graft::quant::detail {

/// Predicts the noise that rounding a group's activations and weights adds to the layers that read them,
/// relative to their signal, if channel c is divided by `factors[c]`. Dividing the large channels makes the
/// activations' step finer, and the weights' step coarser.
class noise_model {
 public:
  noise_model(const channel_group& group, const statistics& seen, const config& how)
      : format_{how.activations},
        weight_steps_{std::ldexp(1.0, how.weights.bits - 1) - 1},
        gains_(group.channels),
        peaks_(group.channels) {
    for (const quantizer& q : group.activations) add_activation(seen.of(q.name()));
    for (const ir::node* layer : group.readers) {
      const std::optional<quantizer> data = quantizer::of(layer->input(0));
      add_reader(*layer, seen.of((data ? *data : group.activations[0]).name()));
    }
  }

  /// Each channel's largest magnitude, as a share of the largest of all.
  [[nodiscard]] const std::vector<double>& peaks() const { return peaks_; }
  /// How much of the noise in each channel reaches the readers' results.
  [[nodiscard]] const std::vector<double>& gains() const { return gains_; }

  double operator()(std::span<const float> factors) const {
    double gain = 0;
    for (std::size_t c = 0; c < factors.size(); ++c)
      gain += peaks_[c] > 0 ? gains_[c] * square(factors[c]) : 0;
    gain /= std::max(1.0, static_cast<double>(std::min(readers_.size(), activations_.size())));
    double noise = 0;
    for (const activation& a : activations_) {
      range whole;
      for (std::size_t c = 0; c < factors.size(); ++c) {
        const range own = a.channels[c].extremes;
        whole = {std::min(whole.low, own.low / factors[c]), std::max(whole.high, own.high / factors[c])};
      }
      noise += a.not_zero * square(format_.fit(whole).scale) * gain;
    }
    for (const reader& r : readers_) noise += r.weight_noise(factors) / square(weight_steps_);
    return noise / 12;
  }

 private:
  static double square(double x) { return x * x; }

  struct activation {
    std::span<const channel_statistics> channels;
    double not_zero;  ///< The share of the values that rounding moves.
  };

  /// A layer's filters, each with its largest weight on each of the `depth` channels of its group. All of
  /// them count: in a transformer, a handful carry most of the signal.
  struct reader {
    std::size_t depth;
    std::vector<float> largest = {};
    std::vector<double> exposure = {};  ///< For each channel: its variance, times the taps, over the signal.

    [[nodiscard]] double weight_noise(std::span<const float> factors) const {
      const std::size_t per_group = largest.size() / factors.size();
      const float* next = largest.data();
      double noise = 0;
      for (std::size_t first = 0; first < factors.size(); first += depth) {
        double exposed = 0;
        for (std::size_t c = first; c < first + depth; ++c) exposed += exposure[c] / square(factors[c]);
        for (std::size_t filter = 0; filter < per_group; ++filter, next += depth) {
          const float peak = std::transform_reduce(
              next, next + depth, &factors[first], 0.0F, [](float a, float b) { return std::max(a, b); },
              std::multiplies{});
          noise += square(peak) * exposed;
        }
      }
      return noise;
    }
  };

  void add_activation(const tensor_statistics& seen) {
    const auto total = static_cast<double>(seen.values.total());
    const double peak = std::max(-seen.values.extremes().low, seen.values.extremes().high);
    require(seen.channels.size() == peaks_.size(), "the statistics were collected with different options");
    if (peak == 0) return;
    activations_.push_back({seen.channels, 1 - static_cast<double>(seen.values.zeros()) / total});
    for (std::size_t c = 0; c < peaks_.size(); ++c) {
      const range own = seen.channels[c].extremes;
      peaks_[c] = std::max(peaks_[c], std::max(-own.low, own.high) / peak);
    }
  }

  void add_reader(const ir::node& layer, const tensor_statistics& data) {
    const tensor& stored = weight_of(layer)->source().constant();
    const elements<float> w = stored.values<float>();
    const std::size_t axis = weight_axis(layer);
    const std::size_t filters = to_size(stored.shape()[axis]);
    const std::size_t depth = to_size(stored.shape()[1 - axis]);
    const std::size_t taps = w.size() / filters / depth;
    const std::size_t groups = gains_.size() / depth;
    if (groups == 0 || groups * depth != gains_.size() || filters % groups != 0) return;

    reader made{depth};
    std::vector<double> energies(gains_.size());
    for (std::size_t filter = 0; filter < filters; ++filter) {
      const std::size_t first = filter / (filters / groups) * depth;
      for (std::size_t i = 0; i < depth; ++i) {
        float& largest = made.largest.emplace_back();
        for (const float x :
             w.subspan((axis == 0 ? filter * depth + i : i * filters + filter) * taps, taps)) {
          largest = std::max(largest, std::abs(x));
          energies[first + i] += square(x);
        }
      }
    }

    const double count =
        std::max(1.0, static_cast<double>(data.values.total()) / static_cast<double>(gains_.size()));
    double signal = 0;
    for (std::size_t c = 0; c < gains_.size(); ++c) {
      const channel_statistics& channel = data.channels[c];
      // Bias correction takes out what the mean contributes.
      const double variance =
          std::max(0.0, channel.squares.value() / count - square(channel.sum.value() / count));
      made.exposure.push_back(variance * static_cast<double>(taps));
      signal += variance * energies[c];
    }
    if (!is_finite(signal) || signal <= 0) return;
    for (std::size_t c = 0; c < gains_.size(); ++c) {
      made.exposure[c] /= signal;
      gains_[c] += energies[c] / signal;
    }
    readers_.push_back(std::move(made));
  }

  activation_format format_;
  double weight_steps_;
  std::vector<double> gains_;
  std::vector<double> peaks_;
  std::vector<activation> activations_;
  std::vector<reader> readers_;
};

}  // namespace graft::quant::detail
