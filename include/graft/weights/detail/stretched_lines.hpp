#pragma once

#include <graft/codec/weight_header.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft::weights::detail {

/// The steps of some rows or columns, as multiples of that of the most important.
struct stretched_lines {
  stretched_lines() = default;
  /// No `importance` stands for ones.
  stretched_lines(std::span<const float> importance, std::size_t count)
      : stretches(count), factors(count, 1) {
    if (importance.empty()) return;
    top_importance = *std::max_element(importance.begin(), importance.end());
    for (std::size_t i = 0; i < count; ++i) {
      const double octaves = std::log2(top_importance / importance[i]) / 2;
      stretches[i] = static_cast<std::uint8_t>(
          std::min<double>(std::round(entropy::stretches_per_octave * octaves), entropy::highest_stretch));
      factors[i] = entropy::factor_of(stretches[i]);
    }
    if (*std::max_element(stretches.begin(), stretches.end()) == 0) stretches.clear();
  }

  std::vector<std::uint8_t> stretches;  ///< Empty if they are all 0.
  std::vector<float> factors;
  double top_importance = 1;
};

}  // namespace graft::weights::detail
