#pragma once

#include <graft/core/printable.hpp>
#include <graft/measure/comparison.hpp>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::quant {

/// What became of one node.
struct node_report {
  std::string node;
  std::string op;
  bool is_product = false;  ///< A convolution or a matrix product.
  /// Why it does not run as integers. Empty if it does.
  std::string reason = {};
  /// Of a product's result, in dB, from rounding its own operands alone.
  std::optional<double> sqnr = std::nullopt;
};

/// Something that was fitted to some calibration samples, and kept if the outputs got closer on others.
struct step_report {
  std::string name;
  std::size_t places = 0;
  double sqnr_before = 0;
  double sqnr_after = 0;
  bool kept = false;
};

/// How the activations were quantized.
struct report {
  std::string calibrator = {};  ///< Empty in the dynamic mode.
  std::uint64_t calibration_samples = 0;
  /// Whether the layers' errors and the check come from samples that calibration did not see.
  bool held_out = false;
  std::vector<step_report> steps = {};
  /// The activations and weights that were left in float, as rounding them cost too much.
  std::vector<std::string> left_in_float = {};
  std::vector<node_report> nodes = {};

  [[nodiscard]] std::size_t integer_products() const {
    return to_size(std::count_if(nodes.begin(), nodes.end(),
                                 [](const node_report& n) { return n.is_product && n.reason.empty(); }));
  }
};

namespace detail {

/// A line for each product, and one for all the other nodes that have the same reason.
inline std::string describe_nodes(const report& r) {
  std::string products;
  std::size_t all = 0;
  std::map<std::string_view, std::map<std::string_view, std::size_t>> others;
  for (const node_report& n : r.nodes) {
    if (!n.is_product) {
      ++others[n.reason][n.op];
      continue;
    }
    ++all;
    products += printable(text("  ", n.node, ": ", n.reason.empty() ? "integers" : "float, as " + n.reason));
    if (n.sqnr) products += is_finite(*n.sqnr) ? ", " + graft::detail::decibels(*n.sqnr) : ", exact";
    products += '\n';
  }
  std::string out = text(r.integer_products(), " of ", all,
                         " convolutions and matrix products run as integers\n", products);
  for (const auto& [reason, counts] : others) {
    out += reason.empty() ? "Also as integers" : text("In float, as ", printable(reason));
    char separator = ':';
    for (const auto& [op, count] : counts)
      out += text(std::exchange(separator, ','), ' ', count, ' ', printable(op));
    out += '\n';
  }
  return out;
}

}  // namespace detail

/// Each line ends in a newline.
inline std::string to_string(const report& r) {
  using graft::detail::decibels;
  std::string out;
  if (!r.calibrator.empty())
    out = text("Calibrated by ", r.calibrator, " on ", r.calibration_samples,
               r.calibration_samples == 1 ? " sample\n" : " samples\n");
  for (const step_report& step : r.steps) {
    out += text("  ", step.name, " in ", step.places,
                step.places == 1 ? " place: " : " places: ", decibels(step.sqnr_before), " -> ",
                decibels(step.sqnr_after), step.kept ? ", kept\n" : ", dropped\n");
  }
  if (!r.left_in_float.empty())
    out += text("Left in float for accuracy: ", printable(text(r.left_in_float)), '\n');
  return out + detail::describe_nodes(r);
}

}  // namespace graft::quant
