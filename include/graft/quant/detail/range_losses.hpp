#pragma once

#include <graft/quant/format.hpp>
#include <graft/quant/histogram.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

// What the calibrators that search minimize.
namespace graft::quant::detail {

/// The squared error of rounding a histogram's values to codes, in logarithmic time.
class error_estimate {
 public:
  explicit error_estimate(const histogram& seen) {
    for (const histogram::bin& bin : seen.bins()) {
      const auto n = static_cast<double>(bin.count);
      const double x = bin.middle();
      const moments last = below_.back();
      below_.push_back({last.count + n, last.sum + n * x, last.squares + n * x * x});
      middles_.push_back(x);
    }
  }

  double operator()(const qparams& g) const {
    constexpr double far = std::numeric_limits<double>::max();
    const auto [low, high] = g.limits();
    const double step = g.scale;
    const moments small = between(std::max<double>(low, -step / 2), std::min<double>(high, step / 2));
    const double rounded = (between(low, high).count - small.count) * step * step / 12;
    return rounded + small.around(0) + between(-far, low).around(low) + between(high, far).around(high);
  }

 private:
  struct moments {
    double count = 0;
    double sum = 0;
    double squares = 0;

    [[nodiscard]] double around(double x) const {
      return std::max(0.0, squares - 2 * x * sum + x * x * count);
    }
  };

  [[nodiscard]] moments between(double low, double high) const {
    const auto below = [&](double x) {
      return below_[to_size(std::lower_bound(middles_.begin(), middles_.end(), x) - middles_.begin())];
    };
    const moments a = below(low);
    const moments b = below(high);
    return {b.count - a.count, b.sum - a.sum, b.squares - a.squares};
  }

  std::vector<double> middles_;
  std::vector<moments> below_{{}};
};

/// The magnitudes in bins of one width, each old bin spread evenly over those that it overlaps.
inline std::vector<double> even_bins(const histogram& seen, double peak, std::size_t count) {
  std::vector<double> even(count);
  const double per_unit = static_cast<double>(count) / peak;
  for (const histogram::bin& bin : seen.bins()) {
    const double from = std::min(std::abs(bin.low), std::abs(bin.high)) * per_unit;
    const double to = std::max(std::abs(bin.low), std::abs(bin.high)) * per_unit;
    const std::size_t first = std::min(static_cast<std::size_t>(from), count - 1);
    const std::size_t last = std::min(static_cast<std::size_t>(to), count - 1);
    for (std::size_t i = first; i <= last; ++i) {
      const double overlap =
          std::min(to, static_cast<double>(i + 1)) - std::max(from, static_cast<double>(i));
      even[i] += static_cast<double>(bin.count) * (first == last ? 1 : overlap / (to - from));
    }
  }
  return even;
}

/// The Kullback-Leibler divergence between magnitudes that saturate at some bin, and their codes.
class divergence {
 public:
  explicit divergence(const std::vector<double>& bins) {
    for (const double n : bins) {
      const totals last = below_.back();
      below_.push_back({last.count + n, last.filled + (n > 0 ? 1 : 0), last.information + n_log_n(n)});
    }
  }

  /// Of the first `kept` bins in `levels` groups. P has the tail in its last bin, and Q lacks the tail.
  double operator()(std::size_t kept, std::size_t levels) const {
    const double all = below_.back().count;
    const double inside = below_[kept].count;
    const double last = inside - below_[kept - 1].count;
    if (last <= 0) return std::numeric_limits<double>::infinity();
    double sum = below_[kept - 1].information + n_log_n(last + all - inside);
    for (std::size_t level = 0; level < levels; ++level) {
      const totals& from = below_[level * kept / levels];
      const totals& to = below_[(level + 1) * kept / levels];
      const double q = to.count - from.count;
      const double p = level + 1 == levels ? all - from.count : q;
      if (q > 0) sum -= p * std::log(q / (to.filled - from.filled));
    }
    return sum / all + std::log(inside / all);
  }

 private:
  struct totals {
    double count = 0;
    double filled = 0;
    double information = 0;
  };

  static double n_log_n(double n) { return n > 0 ? n * std::log(n) : 0; }

  std::vector<totals> below_{{}};
};

}  // namespace graft::quant::detail
