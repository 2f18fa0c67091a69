#pragma once

#include <graft/quant/detail/range_losses.hpp>
#include <graft/quant/format.hpp>
#include <graft/quant/histogram.hpp>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <functional>
#include <limits>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace graft::quant {

/// A calibrator chooses the range that a tensor's codes should span, from a histogram of its values.
template <class T>
concept calibrator_type = requires(const T& method, const histogram& seen, const activation_format& format) {
  { T::name } -> std::convertible_to<std::string_view>;
  { method.choose(seen, format) } -> std::same_as<range>;
};

/// Holds any calibrator.
class calibrator {
 public:
  template <calibrator_type T>
  calibrator(T method)
      : name_{T::name},
        choose_{[held = std::move(method)](const histogram& seen, const activation_format& format) {
          return held.choose(seen, format);
        }} {}

  [[nodiscard]] std::string_view name() const { return name_; }

  [[nodiscard]] range operator()(const histogram& seen, const activation_format& format) const {
    const range chosen = choose_(seen, format);
    require(is_finite(chosen.low) && is_finite(chosen.high) && chosen.low <= chosen.high, "the calibrator ",
            name_, " chose the range from ", chosen.low, " to ", chosen.high);
    return chosen;
  }

 private:
  std::string_view name_;
  std::function<range(const histogram&, const activation_format&)> choose_;
};

/// Spans everything that was seen.
struct min_max {
  static constexpr std::string_view name = "minmax";
  float headroom = 1;  ///< Times the extremes, for the larger values that other samples will have.

  [[nodiscard]] range choose(const histogram& seen, const activation_format& /*format*/) const {
    constexpr float largest = std::numeric_limits<float>::max();
    return {std::max(seen.extremes().low * headroom, -largest),
            std::min(seen.extremes().high * headroom, largest)};
  }
};

/// Gives up the rarest values at either end.
struct percentile {
  static constexpr std::string_view name = "percentile";
  double kept = 99.999;  ///< In percent, for each end.

  [[nodiscard]] range choose(const histogram& seen, const activation_format& /*format*/) const {
    require(kept > 50 && kept <= 100, "a percentile is over 50 and at most 100, not ", kept);
    const std::vector<histogram::bin> bins = seen.bins();
    const auto last_kept = [&](auto bin, auto end) {
      double allowance = static_cast<double>(seen.total()) * (1 - kept / 100);
      while (std::next(bin) != end && (allowance -= static_cast<double>(bin->count)) >= 0) ++bin;
      return *bin;
    };
    if (bins.empty()) return seen.extremes();
    const auto low = static_cast<float>(last_kept(bins.begin(), bins.end()).low);
    const auto high = static_cast<float>(last_kept(bins.rbegin(), bins.rend()).high);
    return {std::min(low, 0.0F), std::max(high, 0.0F)};
  }
};

/// Saturates where the codes lose the least information about the magnitudes. Zeros are exact, so they do
/// not count.
struct entropy {
  static constexpr std::string_view name = "entropy";

  static range choose(const histogram& seen, const activation_format& format) {
    constexpr std::size_t bins = 2048;
    constexpr std::size_t stride = 4;
    const range whole = seen.extremes();
    const float peak = std::max(-whole.low, whole.high);
    if (seen.total() == seen.zeros()) return whole;
    const detail::divergence lost{detail::even_bins(seen, peak, bins)};

    range best = whole;
    double least = std::numeric_limits<double>::infinity();
    for (std::size_t kept = bins; kept > 0; kept -= stride) {
      const float limit = peak * (static_cast<float>(kept) / bins);
      const range tried{std::max(whole.low, -limit), std::min(whole.high, limit)};
      const std::size_t levels = static_cast<std::size_t>(limit / format.fit(tried).scale) + 1;
      if (levels > kept) break;  // With a level for each bin, no loss would show.
      if (const double found = lost(kept, levels); found < least)
        std::tie(best, least) = std::pair{tried, found};
    }
    return best;
  }
};

/// Minimizes the squared error of rounding and saturating.
struct least_error {
  static constexpr std::string_view name = "mse";

  static range choose(const histogram& seen, const activation_format& format) {
    constexpr int steps_per_octave = 32;
    constexpr int steps = 8 * steps_per_octave;
    const detail::error_estimate error_of{seen};
    range best = seen.extremes();
    double least = error_of(format.fit(best));
    const auto search = [&](std::initializer_list<float range::*> ends) {
      const range start = best;
      for (int step = 0; step <= steps; ++step) {
        range tried = start;
        for (const auto end : ends)
          tried.*end = seen.extremes().*end * std::exp2(static_cast<float>(-step) / steps_per_octave);
        if (const double found = error_of(format.fit(tried)); found < least)
          std::tie(best, least) = std::pair{tried, found};
      }
    };
    search({&range::low, &range::high});
    for (const auto end : {&range::low, &range::high, &range::low}) search({end});
    return best;
  }
};

}  // namespace graft::quant
