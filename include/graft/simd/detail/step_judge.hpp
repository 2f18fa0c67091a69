#pragma once

#include <graft/simd/bias_correction.hpp>
#include <graft/simd/detail/channel_fold.hpp>
#include <graft/simd/detail/channel_rounding.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

namespace graft::simd {
namespace detail {

/// Sums over the corrected elements, as in `moment_statistics`, and the algebra on them.
struct moments {
  double count = 0;
  double q = 0;
  double d = 0;
  double qq = 0;
  double qd = 0;
  double dd = 0;
  double dd_all = 0;

  void add(const channel_totals& totals, std::size_t channel) {
    using is = moment_statistics;
    count += totals[is::count][channel];
    q += totals[is::q][channel];
    d += totals[is::d][channel];
    qq += totals[is::qq][channel];
    qd += totals[is::qd][channel];
    dd += totals[is::dd][channel];
    dd_all += totals[is::dd_all][channel];
  }

  /// Σ (d + slope·q + shift)², where an element that is not corrected gives just d².
  [[nodiscard]] double squares(double slope, double shift) const {
    return std::max(0.0,
                    dd_all + slope * (slope * qq + 2 * qd) + shift * (shift * count + 2 * (d + slope * q)));
  }

  /// The deviation of q + d over that of q.
  [[nodiscard]] double gain() const {
    const double code_spread = qq - q * q / count;
    // Whole numbers that are not all equal have a spread of at least a half; less is the sums' rounding.
    if (code_spread < 0.25 + 1e-6 * qq) return 1;
    return std::sqrt(std::max(0.0, 1 + (2 * (qd - q * d / count) + dd - d * d / count) / code_spread));
  }
};

/// Judges steps for one tensor, in one pass each: the correction and its error follow from the moments.
class step_judge {
 public:
  step_judge(float_view values, axis_split split, zero_code zeros, thread_pool& pool)
      : values_{values}, split_{split}, zeros_{zeros}, pool_{pool} {
    const channel_ranges range = min_max(values, {1, 1, values.size()}, pool);
    require(range.finite, "values that are NaN or infinite have no step");
    peak_ = std::max(-range.min[0], range.max[0]);
    nearest_zero_ = std::clamp(0.0F, range.min[0], range.max[0]);
  }

  /// The largest magnitude.
  [[nodiscard]] float peak() const { return peak_; }

  /// The least step whose codes stay within `largest_code`.
  [[nodiscard]] float finest() const {
    return std::max(peak_ / largest_code, std::numeric_limits<float>::min());
  }

  corrected_step operator()(float step) const {
    // All larger steps also give only zeros, but would make the squares underflow.
    const float unit = peak_ > 0 && step / 4 > peak_ ? 4 * peak_ : step;
    // Codes far from 0 are summed from the nearest of them, or their variance would drown in their mean.
    const auto origin = static_cast<std::int32_t>(std::nearbyint(nearest_zero_ / unit));
    const channel_totals totals = fold_channels(
        active<channel_kernels>().moments,
        {values_, split_, {&unit, 1}, {&origin, 1}, {.keep_zeros = zeros_ == zero_code::kept}}, pool_);

    std::vector<moments> channels(totals.channels());
    moments all;
    double most_energy = 0;
    for (std::size_t channel = 0; channel < channels.size(); ++channel) {
      channels[channel].add(totals, channel);
      all.add(totals, channel);
      most_energy = std::max(most_energy, channels[channel].squares(1, origin));
    }
    const double gain = all.count > 0 ? all.gain() : 1;
    const double shift = all.count > 0 ? (all.d + (1 - gain) * all.q) / all.count : 0;

    double error_sum = 0;
    double live = 0;
    for (const moments& channel : channels) {
      const double energy = channel.squares(1, origin);
      if (energy <= negligible_energy * most_energy) continue;
      error_sum += std::sqrt(channel.squares(1 - gain, -shift) / energy);
      ++live;
    }
    return {step, gain, unit * (shift + (1 - gain) * origin), zeros_, live > 0 ? error_sum / live : 0};
  }

 private:
  float_view values_;
  axis_split split_;
  zero_code zeros_;
  thread_pool& pool_;
  float peak_ = 0;
  float nearest_zero_ = 0;
};

}  // namespace detail

template <class>
corrected_step correct_bias(float_view values, axis_split split, float step, zero_code zeros,
                            thread_pool& pool) {
  const detail::step_judge judge{values, split, zeros, pool};
  require(is_finite(step) && step >= judge.finest(), "the step must be finite and at least ", judge.finest(),
          ", not ", step);
  return judge(step);
}

}  // namespace graft::simd
