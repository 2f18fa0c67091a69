#pragma once

#include <graft/report/detail/figures.hpp>
#include <graft/report/detail/findings.hpp>
#include <graft/report/detail/histogram_chart.hpp>
#include <graft/report/detail/html.hpp>
#include <graft/report/detail/layer_chart.hpp>
#include <graft/report/detail/widgets.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graft::page::detail {

/// The indices of those whose own error is the greatest, and more than the rounding of floats.
inline std::vector<std::size_t> worst_of(const std::vector<compared_layer>& layers) {
  constexpr std::size_t most = 5;
  std::vector<std::size_t> order(layers.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t i) { return as_rank(layers[i].own_sqnr) > 100; });
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return as_rank(layers[a].own_sqnr) < as_rank(layers[b].own_sqnr);
  });
  order.resize(std::min(order.size(), most));
  return order;
}

inline html key(std::string_view swatch, std::string_view words) {
  return element("li", {element(text("span.swatch.", swatch)), words});
}

inline std::string coverage(const layer_comparison& inside) {
  std::string words =
      text("Values of the same name in both main graphs, on the plain kernels, over the first ",
           counted(inside.runs, "run"), '.');
  if (inside.unpaired > 0)
    words += text(" Left out: ", counted(inside.unpaired, "value"),
                  " that the second model has fused or renamed.");
  if (inside.reshaped > 0)
    words += text(" Left out: ", counted(inside.reshaped, "value"), " that it has in another shape or type.");
  const auto rescaled = std::count_if(inside.layers.begin(), inside.layers.end(),
                                      [](const compared_layer& layer) { return layer.rescaled; });
  if (rescaled > 0) {
    words += text(
        " In ", counted(to_size(rescaled), "layer"),
        " each channel has a factor that later layers undo, as after equalization, and that is no error.");
  }
  return words;
}

inline html kind_of(const compared_layer& layer) { return {layer.op, layer.rescaled ? ", rescaled" : ""}; }

inline html layer_table(const std::vector<compared_layer>& layers) {
  html rows;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const compared_layer& layer = layers[i];
    rows += element("tr", {element("td.number.quiet.wide", text(i + 1)),
                           element("td.name", name_of(layer.name)), element("td.wide", kind_of(layer)),
                           sqnr_cell(layer.own_sqnr), sqnr_cell(layer.accumulated_sqnr)});
  }
  return table_of({element("th.number.wide", "#"), element("th", "Value"), element("th.wide", "Operator"),
                   element("th.number", "Own"), element("th.number", "Accumulated")},
                  rows);
}

inline html captioned(const html& heading, const html& chart, std::string_view note) {
  return element("figure", {element("figcaption", heading), chart, element("p.quiet", note)});
}

inline std::string range_note(const layer_operand& operand) {
  if (operand.is_weight) return text(is_float(operand.type) ? "Shape " : "Codes of shape ", operand.shape);
  if (!operand.range) return "It has no single fixed range.";
  const auto& [low, high, below, above] = *operand.range;
  const auto share = [&](std::uint64_t count) {
    return as_share(static_cast<double>(count), static_cast<double>(operand.values.total()));
  };
  const std::string ends = text("Range ", roughly(low), " to ", roughly(high));
  if (below + above == 0) return ends + ", which holds every value.";
  return text(ends, ": ", below > 0 ? share(below) + " below" : "", below > 0 && above > 0 ? ", " : "",
              above > 0 ? share(above) + " above" : "", '.');
}

/// As one word of a shell. A glob's `?` stands for whatever a shell or a terminal could act on.
inline std::string as_argument(std::string name, std::string_view ending = {}) {
  std::ranges::replace_if(
      name, [](char c) { return c == '\'' || c == '*' || c < ' ' || c > '~'; }, '?');
  return text(name.starts_with('-') ? "='" : " '", name, ending, '\'');
}

/// The options that would spare a layer.
inline html remedy(const findings& found, const compared_layer& layer) {
  constexpr std::size_t longest = 500;
  const auto weight = std::ranges::find_if(layer.operands, &layer_operand::is_weight);
  if (!found.offers_exclusion || weight == layer.operands.end()) return {};
  const std::string name = layer.node.empty() ? weight_behind(weight->name) : layer.node;
  if (name.empty() || name.size() > longest) return {};
  html advice{"To leave it in float, add ", element("code", "--exclude" + as_argument(name))};
  if (found.offers_more_bits)
    advice += {"; for 8 bits, ", element("code", "--bits-for" + as_argument(name, "=8"))};
  return element("p.remedy", advice);
}

inline html layer_card(const findings& found, std::size_t index, std::size_t rank) {
  const compared_layer& layer = found.inside.layers[index];
  html figures;
  for (const layer_operand& operand : layer.operands) {
    figures += captioned({element("b", operand.is_weight ? "Weight " : "Input "), name_of(operand.name)},
                         histogram_chart(operand.values, operand.range), range_note(operand));
  }
  if (layer.candidate.total() > 0) {
    figures +=
        captioned(element("b", "Result"),
                  histogram_chart(layer.candidate, std::nullopt, layer.rescaled ? nullptr : &layer.reference),
                  text("Shape ", layer.shape));
  } else {
    figures += captioned(element("b", "Result"), {}, "None of its elements is finite.");
  }
  const html facts{kind_of(layer),
                   layer.node.empty() ? html{} : html{" ", name_of(layer.node)},
                   text(" · layer ", index + 1, " · own "),
                   element("b", as_decibels(layer.own_sqnr)),
                   " · accumulated ",
                   as_decibels(layer.accumulated_sqnr)};
  return element("article",
                 {element("h3", {element("span.rank", text(rank)), name_of(layer.name)}),
                  element("p.quiet", facts), remedy(found, layer), element("div.figures", figures)},
                 {{"id", text("worst-", rank)}});
}

inline html worst_section(const findings& found, const std::vector<std::size_t>& worst) {
  if (worst.empty())
    return titled_section("worst", "The worst layers",
                          element("p", "No layer differs by more than the rounding of floats."));
  bool has_ranges = false;
  html cards;
  for (std::size_t i = 0; i < worst.size(); ++i) {
    for (const layer_operand& operand : found.inside.layers[worst[i]].operands)
      has_ranges = has_ranges || operand.range;
    cards += layer_card(found, worst[i], i + 1);
  }
  return titled_section(
      "worst", "The worst layers",
      {found.inside.made_up_runs > 0 ? made_up_notice() : html{},
       element("p.quiet",
               {"By their own error. The heights of the histograms are logarithmic.",
                has_ranges ? " An input is shown before it is rounded, and a range that starts at 0 may do "
                             "the work of a Relu."
                           : ""}),
       element("ul.legend", {key("counts", found.after.role), key("outline", found.before.role),
                             has_ranges ? key("range", "Chosen range") : html{}}),
       cards});
}

/// The error of each layer, and the worst of them.
inline html layer_sections(const findings& found) {
  const layer_comparison& inside = found.inside;
  if (!inside.why_not_run.empty())
    return titled_section("layers", "Error by layer", absence(inside.why_not_run));
  const std::vector<std::size_t> worst = worst_of(inside.layers);
  return {
      titled_section(
          "layers", "Error by layer",
          {inside.made_up_runs > 0 ? made_up_notice() : html{},
           element("ul.legend", {key("own", "Own: the layer alone, on inputs without error"),
                                 key("accumulated", "Accumulated: with all the layers before it")}),
           layer_chart(inside.layers, worst),
           element("p.quiet",
                   {"Lower is worse, and an output under 20 dB earns a warning. ", coverage(inside)}),
           folded(text("Table of ", counted(inside.layers.size(), "layer")), layer_table(inside.layers))}),
      worst_section(found, worst)};
}

}  // namespace graft::page::detail
