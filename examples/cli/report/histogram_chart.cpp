#include <algorithm>
#include <cmath>

#include "charts.hpp"
#include "svg.hpp"

namespace graft::cli::page {
namespace {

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

/// Heights are logarithmic: the few values in the tails decide a range.
std::string silhouette(const distribution& values, const value_axis& axis) {
  std::uint64_t tallest = 0;
  for (std::int64_t bin = 0; bin < distribution::bins; ++bin) tallest = std::max(tallest, values.count(bin));
  std::string data;
  for (std::int64_t bin = 0; bin < distribution::bins; ++bin) {
    if (values.edge(bin + 1) <= values.least() || values.edge(bin) > values.greatest()) continue;
    const double y = 1 - 0.95 * std::log1p(static_cast<double>(values.count(bin))) /
                             std::log1p(static_cast<double>(tallest));
    const double left = axis.place(values.edge(bin));
    const double right = axis.place(values.edge(bin + 1));
    if (data.empty()) data = 'M' + point(left, 1);
    data += point(left, y) + point(right, y);
    if (values.edge(bin + 1) > values.greatest()) data += point(right, 1);
  }
  return data;
}

}  // namespace

html histogram_chart(const distribution& values, const std::optional<clipping>& range,
                     const distribution* outline) {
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
  drawing += stretched_path("counts", silhouette(values, axis));
  if (has_outline) drawing += stretched_path("outline", silhouette(*outline, axis));
  drawing += {straight_line("line.grid", 0, 1, 1, 1), bottom_label(0, roughly(axis.low)),
              bottom_label(1, roughly(axis.high))};
  if (const double zero = axis.place(0); zero > 0.25 && zero < 0.75) drawing += bottom_label(zero, "0");
  return element("svg.histogram", drawing, {{"role", "img"}, {"aria-label", "Histogram"}});
}

}  // namespace graft::cli::page
