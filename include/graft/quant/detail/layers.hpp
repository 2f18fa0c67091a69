#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/quant/forward_rewrite.hpp>
#include <graft/quant/quantizer.hpp>
#include <graft/weights/detail/edits.hpp>

#include <algorithm>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

// The operators that have integer forms.
namespace graft::quant::detail {

using weights::detail::builder_after;
using weights::detail::interpose;
using weights::detail::set_constant;
using weights::detail::set_operand;

using products = ops::family<ops::conv, ops::gemm, ops::matmul>;
using clamps = ops::family<ops::relu, ops::clip>;
/// These compute on codes, and round again.
using combiners = ops::family<ops::add, ops::concat, ops::average_pool, ops::global_average_pool>;
/// These only move or pick codes, so their result has the scale of their first operand.
using movers =
    ops::family<ops::max_pool, ops::flatten, ops::reshape, ops::transpose, ops::squeeze, ops::unsqueeze>;

template <class Family>
bool is_among(const ir::node* n) {
  return n != nullptr && lists(Family{}, n->op().id);
}

/// How many of a node's first inputs are codes when it runs as integers.
inline std::size_t coded_inputs(const ir::node& n) {
  if (is_among<products>(&n)) return 2;
  return is_among<combiners>(&n) ? n.inputs().size() : 1;
}

/// The axis of a product's second operand that has the output channels.
inline std::size_t weight_axis(const ir::node& product) {
  return product.is<ops::conv>() || (product.is<ops::gemm>() && product.attribute<ops::gemm, "transB">()) ? 0
                                                                                                          : 1;
}

/// The axis of the channels in a product's data and result, whose rank this is.
inline std::size_t channel_axis(const ir::node& product, std::size_t rank) {
  return product.is<ops::conv>() ? 1 : rank - 1;
}

inline std::optional<quantizer> weight_of(const ir::node& n) {
  const std::optional<quantizer> found = is_among<products>(&n) ? quantizer::of(n.input(1)) : std::nullopt;
  return found && found->is_weight() ? found : std::nullopt;
}

/// Whether a kernel may add up the products of this layer's weight in pairs. Depthwise ones never do.
inline bool adds_pairs(const ir::node& layer, const extents& weight) {
  return !layer.is<ops::conv>() || weight[1] != 1 || weight[0] != layer.attribute<ops::conv, "group">();
}

/// Whether a weight meets bytes in such a kernel, so that its pairs need a bound.
inline bool needs_bounded_pairs(const quantizer& weight) {
  const std::span<const ir::use> uses = weight.result().uses();
  return std::any_of(uses.begin(), uses.end(), [&](const ir::use& use) {
    const std::optional<quantizer> data = quantizer::of(use.user->input(0));
    return data && bit_width(data->type()) == 8 && adds_pairs(*use.user, weight.source().constant().shape());
  });
}

/// What a Relu, or a Clip with constant limits, keeps its result within.
inline std::optional<range> bounds_of(const ir::node* n) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (!is_among<clamps>(n)) return std::nullopt;
  if (n->is<ops::relu>()) return range{0, infinity};
  range bounds{-infinity, infinity};
  for (const auto& [limit, bound] : {std::pair{n->input(1), &bounds.low}, {n->input(2), &bounds.high}}) {
    if (limit == nullptr) continue;
    if (limit->constant().size() != 1 || is_nan(limit->constant().item<float>())) return std::nullopt;
    *bound = limit->constant().item<float>();
  }
  return bounds;
}

inline ir::node* sole_reader(const ir::value& v) {
  return v.uses().size() == 1 && !v.is_output() ? v.uses()[0].user : nullptr;
}

/// The quantizer that is all that reads a node's result, directly or through clamps.
inline std::optional<quantizer> closing_quantizer(const ir::node& n) {
  ir::node* reader = sole_reader(n.output());
  if (bounds_of(reader)) return closing_quantizer(*reader);
  return reader != nullptr && reader->is<ops::cast_hint>() ? std::optional{quantizer{*reader}} : std::nullopt;
}

}  // namespace graft::quant::detail
