#pragma once

#include <graft/measure/layer_comparison.hpp>
#include <graft/report/detail/html.hpp>
#include <graft/report/detail/svg.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace graft::page::detail {

/// It grows to hold all that is drawn.
struct value_axis {
  double low;
  double high;

  void include(double from, double to) {
    low = std::min(low, from);
    high = std::max(high, to);
  }

  /// With a margin, so that an outlier does not vanish into the edge.
  [[nodiscard]] double place(double x) const {
    return std::clamp(0.02 + 0.96 * (x - low) / (high - low), 0.0, 1.0);
  }
};

inline double bin_width(const distribution& values) { return values.edge(1) - values.edge(0); }

/// Joins bins to make them `width` wide. Heights are logarithmic: the few values in the tails decide a range.
inline std::string silhouette(const distribution& values, double width, const value_axis& axis) {
  const auto joined =
      static_cast<std::int64_t>(std::min(width / bin_width(values), distribution::bins / 2.0));
  std::vector<double> heights(to_size(distribution::bins / joined));
  for (std::int64_t bin = 0; bin < distribution::bins; ++bin)
    heights[to_size(bin / joined)] += static_cast<double>(values.count(bin));
  const double tallest = *std::max_element(heights.begin(), heights.end());

  std::string data;
  for (std::int64_t bin = 0; bin < distribution::bins; bin += joined) {
    const double from = values.edge(bin);
    const double to = values.edge(bin + joined);
    if (to <= values.least() || from > values.greatest()) continue;
    const double y = 1 - 0.95 * std::log1p(heights[to_size(bin / joined)]) / std::log1p(tallest);
    if (data.empty()) data = 'M' + point(axis.place(from), 1);
    data += point(axis.place(from), y) + point(axis.place(to), y);
    if (to > values.greatest()) data += point(axis.place(to), 1);
  }
  return data;
}

/// `values` must not be empty. They are bars, `outline` is a line over them, and `range` is a band behind.
inline html histogram_chart(const distribution& values, const std::optional<clipping>& range,
                            const distribution* outline = nullptr) {
  const bool has_band = range && is_finite(range->low) && is_finite(range->high) && range->low <= range->high;
  const bool has_outline = outline != nullptr && outline->total() > 0;
  value_axis axis{values.least(), values.greatest()};
  if (has_outline) axis.include(outline->least(), outline->greatest());
  if (has_band) axis.include(range->low, range->high);
  if (axis.low == axis.high) {
    const double margin = std::max(1.0, std::abs(axis.low));
    axis.include(axis.low - margin, axis.high + margin);
  }

  html drawing;
  if (has_band) {
    const double low = axis.place(range->low);
    const double high = axis.place(range->high);
    drawing += {band("rect.range", low, high), straight_line("line.range", low, 0, low, 1),
                straight_line("line.range", high, 0, high, 1)};
  }
  const double width = std::max(bin_width(values), has_outline ? bin_width(*outline) : 0);
  drawing += stretched_path("counts", silhouette(values, width, axis));
  if (has_outline) drawing += stretched_path("outline", silhouette(*outline, width, axis));
  drawing += {straight_line("line.grid", 0, 1, 1, 1), bottom_label(0, roughly(axis.low)),
              bottom_label(1, roughly(axis.high))};
  if (const double zero = axis.place(0); zero > 0.25 && zero < 0.75) drawing += bottom_label(zero, "0");
  return element("svg.histogram", drawing, {{"role", "img"}, {"aria-label", "Histogram"}});
}

}  // namespace graft::page::detail
