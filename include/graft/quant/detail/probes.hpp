#pragma once

#include <graft/ir/model.hpp>
#include <graft/quant/detail/eligibility.hpp>

#include <optional>
#include <vector>

// Looking inside a model, by giving it more outputs.
namespace graft::quant::detail {

inline model inferred_copy(const model& m) {
  model copy = m;
  ir::infer_shapes(copy.graph());
  return copy;
}

/// Returns its place among the outputs.
inline std::size_t add_probe(ir::value& v) {
  ir::graph& g = v.owner();
  const std::size_t place = g.outputs().size();
  g.add_output(v, {text("graft:probe:", place), {v.info.type}});
  return place;
}

/// Where a tensor's channels are: along its last axis, or else along axis 1.
struct channel_layout {
  bool last = false;
  std::size_t count = 1;

  [[nodiscard]] std::size_t axis(std::size_t rank) const { return last ? rank - 1 : 1; }

  [[nodiscard]] axis_split split(const tensor& t) const {
    if (count == 1) return {1, 1, t.size()};
    require(t.rank() > axis(t.rank()) && to_size(t.shape()[axis(t.rank())]) == count, "expected ", count,
            " channels in ", t);
    return split_at(t.shape(), axis(t.rank()));
  }
};

inline channel_layout layout_of(const quantizer& activation) {
  constexpr std::size_t most_channels = 1 << 16;
  const std::span<const ir::use> uses = activation.result().uses();
  channel_layout layout{std::any_of(uses.begin(), uses.end(), [](const ir::use& use) {
    return use.user->is<ops::matmul>() || use.user->is<ops::gemm>();
  })};
  const value_info& info = activation.source().info;
  if (info.rank() < 2U) return layout;
  const dim& extent = (*info.shape)[layout.axis(*info.rank())];
  if (extent.is_number() && extent.number() > 0 && to_size(extent.number()) <= most_channels)
    layout.count = to_size(extent.number());
  return layout;
}

/// The unrounded operands of the Concat that an activation comes from, if it does.
inline std::vector<ir::value*> joined_parts(const quantizer& activation) {
  const ir::value* v = &activation.source();
  while (is_among<movers>(v->producer()) || is_among<clamps>(v->producer()) || quantizer::of(v))
    v = v->producer()->input(0);
  std::vector<ir::value*> parts;
  if (v->producer() == nullptr || !v->producer()->is<ops::concat>()) return parts;
  for (ir::value* operand : v->producer()->inputs()) {
    const std::optional<quantizer> rounded = quantizer::of(operand);
    if (!operand->constant()) parts.push_back(rounded ? &rounded->source() : operand);
  }
  return parts;
}

}  // namespace graft::quant::detail
