#pragma once

#include <graft/ir/traverse.hpp>
#include <graft/ops/softmax.hpp>
#include <graft/quant/detail/probes.hpp>
#include <graft/quant/report.hpp>
#include <graft/quant/statistics.hpp>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

// Which nodes of an annotated model run as integers, once some tensors are left in float.
namespace graft::quant::detail {

/// The names of those tensors, each with words that say why.
using float_tensors = std::map<std::string, std::string, std::less<>>;

/// The quantizers that a node needs to run as integers, or nothing if it lacks one.
inline std::optional<std::vector<quantizer>> required_quantizers(const ir::node& n) {
  if (bounds_of(&n)) {
    const ir::node* maker = n.input(0)->producer();
    return maker != nullptr && closing_quantizer(*maker) ? required_quantizers(*maker) : std::nullopt;
  }
  if (!is_among<products>(&n) && !is_among<combiners>(&n) && !is_among<movers>(&n)) return std::nullopt;
  std::vector<std::optional<quantizer>> wanted;
  for (std::size_t i = 0; i < coded_inputs(n); ++i) wanted.push_back(quantizer::of(n.input(i)));
  if (!n.is<ops::gemm>() && !n.is<ops::matmul>()) wanted.push_back(closing_quantizer(n));
  std::vector<quantizer> needs;
  for (const std::optional<quantizer>& q : wanted) {
    if (!q) return std::nullopt;
    needs.push_back(*q);
  }
  return needs;
}

inline const quantizer* first_in_float(const std::vector<quantizer>& needs, const float_tensors& floats) {
  const auto found =
      std::find_if(needs.begin(), needs.end(), [&](const quantizer& q) { return floats.contains(q.name()); });
  return found != needs.end() ? &*found : nullptr;
}

/// Adds the activations whose rounding no integer kernel needs any more.
inline float_tensors with_idle_activations(ir::graph& annotated, float_tensors floats) {
  std::set<std::string> needed;
  for (const ir::node& n : annotated.nodes()) {
    const std::optional<std::vector<quantizer>> needs = required_quantizers(n);
    if (!needs || is_among<clamps>(&n) || first_in_float(*needs, floats) != nullptr) continue;
    if (is_among<movers>(&n) && !needed.contains(needs->front().name())) continue;
    for (const quantizer& q : *needs) needed.insert(q.name());
  }
  for (const quantizer& q : quantizer::all_in(annotated)) {
    if (!q.is_weight() && !needed.contains(q.name())) floats.emplace(q.name(), "has no integer neighbour");
  }
  return floats;
}

/// Whether an attention is spread over so many keys that much of its weight would round to 0.
inline bool is_spread_thin(const quantizer& activation, const histogram& values) {
  constexpr double most_lost = 0.05;
  const ir::node* maker = before_moves(activation.source()).producer();
  if (maker == nullptr || !maker->is<ops::softmax>()) return false;
  const double half_step = values.extremes().high / static_cast<double>(2 << activation.bits());
  double all = 0;
  double lost = 0;
  for (const histogram::bin& bin : values.bins()) {
    all += bin.middle() * static_cast<double>(bin.count);
    if (bin.high <= half_step) lost = all;
  }
  return lost > most_lost * all;
}

/// The activations that one scale cannot serve, going by their statistics.
inline float_tensors unsuitable_activations(ir::graph& annotated, const statistics& seen) {
  constexpr double most_unlike = 16;  // The smaller part would keep half of its 8 bits.
  float_tensors floats;
  for (const quantizer& q : quantizer::all_in(annotated)) {
    if (q.is_weight()) continue;
    if (seen.of(q.name()).non_finite_runs > 0) floats.emplace(q.name(), "held NaN or infinite values");
    if (seen.of(q.name()).values.total() == 0) floats.emplace(q.name(), "was always empty");
    if (is_spread_thin(q, seen.of(q.name()).values))
      floats.emplace(q.name(), "has too many small probabilities");
    std::set<double> spans;
    for (const ir::value* part : joined_parts(q)) {
      const auto known = seen.tensors.find(part->name);
      const range extremes = known != seen.tensors.end() ? known->second.values.extremes() : range{};
      if (extremes.low < extremes.high) spans.insert(double{extremes.high} - extremes.low);
    }
    if (!spans.empty() && *spans.rbegin() > most_unlike * *spans.begin())
      floats.emplace(q.name(), "joins parts of unlike ranges");
  }
  return floats;
}

inline std::string reason_for(const ir::node& n, const float_tensors& floats, const config& how) {
  if (n.owner().parent() != nullptr) return "it is in a subgraph or a function";
  if (const std::optional<std::vector<quantizer>> needs = required_quantizers(n)) {
    const quantizer* missing = first_in_float(*needs, floats);
    return missing == nullptr ? "" : text('\'', missing->name(), "' ", floats.find(missing->name())->second);
  }
  if (is_among<products>(&n)) return std::string{why_float(n, how)};
  if (is_skipped(n, how)) return "it is excluded";
  if (!is_float(n.output().info.type) && n.output().info.type != element_type::unknown)
    return "it makes shapes, indices or masks";
  if (!is_among<combiners>(&n) && !is_among<movers>(&n) && !is_among<clamps>(&n))
    return "the operator has no integer form";
  return "its operands or its readers are in float";
}

}  // namespace graft::quant::detail
