#pragma once

#include <graft/measure/layer_comparison.hpp>
#include <graft/measure/verdict.hpp>
#include <graft/report/detail/html.hpp>
#include <graft/report/detail/svg.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace graft::page::detail {

/// From the worst finite figure up. Float rounding lies at over 100 dB, and would flatten all that matters.
class decibel_axis {
 public:
  explicit decibel_axis(std::span<const compared_layer> layers) {
    constexpr double widest = 60;
    std::vector<double> figures;
    for (const compared_layer& layer : layers)
      figures.insert(figures.end(), {layer.accumulated_sqnr, layer.own_sqnr});
    const auto is_off_the_bottom = [](double sqnr) { return as_rank(sqnr) < lowest_level; };
    is_cut_off_ = std::any_of(figures.begin(), figures.end(), is_off_the_bottom);
    std::erase_if(figures, [](double sqnr) { return !is_finite(sqnr); });
    if (figures.empty()) return;
    const auto [least, greatest] = std::minmax_element(figures.begin(), figures.end());
    low_ = step * std::floor(*least / step - 0.2);
    low_ = std::max(is_cut_off_ ? std::min(low_, 0.0) : low_, lowest_level);
    high_ = std::clamp(step * std::ceil(*greatest / step + 0.2), low_ + 2 * step, low_ + widest);
  }

  [[nodiscard]] double place(double sqnr) const {
    return (high_ - std::clamp(as_rank(sqnr), low_, high_)) / (high_ - low_);
  }

  [[nodiscard]] html grid() const {
    html lines;
    for (int i = 0; low_ + i * step <= high_; ++i) {
      const double level = low_ + i * step;
      const double y = place(level);
      lines += straight_line(level == worrying_sqnr ? "line.limit" : "line.grid", 0, y, 1, y);
      lines += element("text",
                       text(level == high_          ? "≥ "
                            : i == 0 && is_cut_off_ ? "≤ "
                                                    : "",
                            with_places(level, 0), " dB"),
                       {{"x", "-8"}, {"y", percent(y)}, {"dy", "4"}, {"text-anchor", "end"}});
    }
    return lines;
  }

 private:
  static constexpr double step = 10;
  static constexpr double lowest_level = -10;
  bool is_cut_off_ = false;
  double low_ = 0;
  double high_ = 60;
};

inline const compared_layer& lowest(std::span<const compared_layer> layers, double compared_layer::*figure) {
  return *std::min_element(layers.begin(), layers.end(),
                           [&](const compared_layer& a, const compared_layer& b) {
                             return as_rank(a.*figure) < as_rank(b.*figure);
                           });
}

inline std::string tooltip(const compared_layer& layer, std::size_t neighbours) {
  return text(neighbours > 1 ? text("The worst of ", neighbours, ": ") : "", layer.op, ' ',
              shortened(layer.name, 80), ": own ", as_decibels(layer.own_sqnr), ", accumulated ",
              as_decibels(layer.accumulated_sqnr));
}

/// Both SQNRs of each layer, from left to right. `worst` are indices of layers, which get numbered links.
inline html layer_chart(std::span<const compared_layer> layers, std::span<const std::size_t> worst) {
  constexpr std::size_t most_columns = 300;
  const decibel_axis axis{layers};
  const auto place = [&](std::size_t index, double within) {
    return (static_cast<double>(index) + within) / static_cast<double>(layers.size());
  };

  std::string accumulated;
  html dots;
  html tooltips;
  const std::size_t per_column = (layers.size() + most_columns - 1) / most_columns;
  for (std::size_t first = 0; first < layers.size(); first += per_column) {
    const auto column = layers.subspan(first, std::min(per_column, layers.size() - first));
    const double left = place(first, 0);
    const double right = place(first + column.size(), 0);
    const double y = axis.place(lowest(column, &compared_layer::accumulated_sqnr).accumulated_sqnr);
    accumulated += text(first == 0 ? 'M' : 'L', point(left, y), 'L', point(right, y));
    const compared_layer& noisiest = lowest(column, &compared_layer::own_sqnr);
    if (const double own = axis.place(noisiest.own_sqnr); own > 0)
      dots +=
          element("circle.own", {}, {{"cx", percent((left + right) / 2)}, {"cy", percent(own)}, {"r", "3"}});
    tooltips += band("rect.hover", left, right, element("title", tooltip(noisiest, column.size())));
  }

  html pins;
  for (std::size_t rank = worst.size(); rank-- > 0;) {
    const compared_layer& layer = layers[worst[rank]];
    const std::string x = percent(place(worst[rank], 0.5));
    const std::string y = percent(axis.place(layer.own_sqnr));
    pins += element(
        "a.pin",
        {element("title", tooltip(layer, 1)), element("circle", {}, {{"cx", x}, {"cy", y}, {"r", "8"}}),
         element("text", text(rank + 1), {{"x", x}, {"y", y}, {"dy", "4"}})},
        {{"href", text("#worst-", rank + 1)}});
  }

  const html labels = bottom_label(0.5, text(counted(layers.size(), "layer"), " in graph order →"), 24);
  return element(
      "div.layer-chart",
      element("svg", {axis.grid(), stretched_path("accumulated", accumulated), dots, tooltips, pins, labels},
              {{"role", "group"}, {"aria-label", "SQNR of each layer"}}));
}

}  // namespace graft::page::detail
