#pragma once

#include <graft/core/numeric.hpp>
#include <graft/core/tensor.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

namespace graft::quant::detail {

/// How sensitive the model's outputs are to each output of a layer: the diagonal of the Fisher information.
class output_statistics {
 public:
  explicit output_statistics(std::size_t outputs) : sums_(outputs) {}

  /// The outputs lie along `axis`, and a place is a position on all other axes, such as a token. Returns the
  /// energy of each place's gradient, or nothing if the gradient is of no use.
  std::vector<double> add(const tensor& gradient, std::int64_t axis) {
    if (gradient.rank() == 0 || gradient.size() == 0) return {};
    const axis_split split =
        split_at(gradient.shape(), gradient.rank() == 1 ? 0 : normalize_axis(axis, gradient.rank()));
    if (split.extent != sums_.size()) return {};
    const elements<float> g = gradient.values<float>();
    const auto for_each_square = [&](auto visit) {
      const float* next = g.data();
      for (std::size_t outer = 0; outer < split.outer; ++outer) {
        for (std::size_t output = 0; output < split.extent; ++output) {
          for (std::size_t inner = 0; inner < split.inner; ++inner, ++next)
            visit(outer * split.inner + inner, output, double{*next} * *next);
        }
      }
    };
    std::vector<double> energies(split.outer * split.inner);
    for_each_square([&](std::size_t place, std::size_t, double square) { energies[place] += square; });

    // A place counts by the root of its energy, and all runs alike, or else a few would decide alone.
    double roots = 0;
    for (const double energy : energies) roots += std::sqrt(energy);
    if (!is_finite(roots) || roots == 0) return {};
    std::vector<double> shares;
    shares.reserve(energies.size());
    for (const double energy : energies) shares.push_back(energy > 0 ? 1 / (std::sqrt(energy) * roots) : 0);
    for_each_square([&](std::size_t place, std::size_t output, double square) {
      sums_[output] += shares[place] * square;
    });
    places_ += roots * roots / std::accumulate(energies.begin(), energies.end(), 0.0);
    return energies;
  }

  /// The geometric mean is 1. An output that was never felt counts as quiet, not dead, and the fewer places
  /// there were, the more alike all count. Empty without gradients.
  [[nodiscard]] std::vector<float> importance() const {
    std::vector<double> felt = sums_;
    std::erase(felt, 0.0);
    if (felt.empty()) return {};
    const auto median = felt.begin() + to_int(felt.size() / 2);
    std::nth_element(felt.begin(), median, felt.end());
    const double floor =
        std::max(*median, 1e-8 * *std::max_element(median, felt.end())) * (0.05 + 8 / places_);
    double logs = 0;
    for (const double sum : sums_) logs += std::log(sum + floor);
    const double unit = std::exp(logs / static_cast<double>(sums_.size()));
    std::vector<float> relative;
    relative.reserve(sums_.size());
    for (const double sum : sums_) relative.push_back(static_cast<float>((sum + floor) / unit));
    return relative;
  }

 private:
  std::vector<double> sums_;
  double places_ = 0;  ///< The effective sample size.
};

}  // namespace graft::quant::detail
