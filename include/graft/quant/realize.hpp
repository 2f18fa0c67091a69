#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/ir/model.hpp>
#include <graft/onnx/opset.hpp>
#include <graft/quant/detail/plain_forms.hpp>
#include <graft/simd/rounding.hpp>
#include <graft/weights/detail/float_layers.hpp>
#include <graft/weights/pairs.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <list>
#include <optional>
#include <span>
#include <vector>

namespace graft::quant {
namespace detail {

struct weight_codes {
  tensor codes;
  tensor scales;
  tensor zero_points;
};

inline std::vector<float> scales_of(const quantizer& weight) {
  std::vector<float> scales;
  for (const grid& channel : weight.grids()) scales.push_back(channel.scale);
  return scales;
}

inline weight_codes round_weight(const quantizer& weight, std::size_t axis, const std::vector<float>& scales,
                                 thread_pool& pool) {
  const tensor& floats = weight.source().constant();
  const grid first = weight.grids()[0];
  const tensor_buffer codes{element_type::int8, floats.shape(), os::allocate_spilled};
  simd::round_to_codes(floats.bytes(), split_at(floats.shape(), axis),
                       {scales, {first.lowest, first.highest}}, codes.values<std::int8_t>(), pool);
  if (needs_bounded_pairs(weight)) weights::bound_pairs(floats, axis, scales, codes.values<std::int8_t>());
  return {codes.share(), tensor::list(scales), tensor::list(std::vector<std::int8_t>(scales.size()))};
}

/// A layer whose bias is added to int32 sums of products of codes.
struct integer_bias {
  ir::node* layer;
  float data_scale;
  std::vector<float> bias;

  static std::optional<integer_bias> of(ir::node& layer, std::size_t channels) {
    const std::optional<quantizer> data = quantizer::of(layer.input(0));
    if (!data || bit_width(data->type()) > 8 || layer.input(2) == nullptr) return std::nullopt;
    std::vector<float> bias = layer.input(2)->constant().to_vector<float>();
    if (bias.size() != channels ||
        !std::all_of(bias.begin(), bias.end(), [](float b) { return is_finite(b); }))
      return std::nullopt;
    return integer_bias{&layer, data->grids()[0].scale, std::move(bias)};
  }

  /// A channel of tiny weights has a tiny scale, at which its bias would overflow. Half of int32's range is
  /// left for the products.
  void widen(std::vector<float>& weight_scales) const {
    using floats = std::numeric_limits<float>;
    for (std::size_t c = 0; c < bias.size(); ++c) {
      const double least = std::max<double>(std::abs(bias[c]) * 0x1p-30, floats::min());
      float& scale = weight_scales[c];
      while (scale * data_scale < least && scale < floats::max() / 256) scale *= 2;
    }
  }

  /// Integer kernels take the scale to be the product of the other two, whatever the model says.
  void install(const std::vector<float>& weight_scales) const {
    std::vector<float> scales;
    std::vector<std::int32_t> codes;
    for (std::size_t c = 0; c < bias.size(); ++c) {
      scales.push_back(std::min(data_scale * weight_scales[c], std::numeric_limits<float>::max()));
      codes.push_back(
          static_cast<std::int32_t>(std::clamp(std::rint(double{bias[c]} / scales[c]), -0x1p30, 0x1p30)));
    }
    ir::builder before{*layer};
    const std::string name = layer->output().name + "_bias";
    set_operand(*layer, 2,
                before.add<ops::dequantize_linear>({before.constant(tensor::list(codes), name + "_codes"),
                                                    before.constant(tensor::list(scales), name + "_scales")},
                                                   attr<"axis"> = 0));
  }
};

inline bool meets_only_floats(const quantizer& weight) {
  const std::span<const ir::use> uses = weight.result().uses();
  return std::none_of(uses.begin(), uses.end(),
                      [](const ir::use& use) { return quantizer::of(use.user->input(0)).has_value(); });
}

inline void realize_weight(const quantizer& weight, thread_pool& pool) {
  const std::size_t axis = weight_axis(*weight.result().uses()[0].user);
  std::vector<float> scales = scales_of(weight);
  std::vector<integer_bias> biases;
  for (const ir::use& use : weight.result().uses()) {
    if (auto found = integer_bias::of(*use.user, scales.size())) biases.push_back(*std::move(found));
  }
  for (const integer_bias& bias : biases) bias.widen(scales);
  for (const integer_bias& bias : biases) bias.install(scales);

  const weight_codes rounded = round_weight(weight, axis, scales, pool);
  ir::builder at{weight.hint()};
  ir::value* codes = at.constant(rounded.codes, weight.name() + "_codes");
  ir::value* steps = at.constant(rounded.scales, weight.name() + "_scales");
  // ONNX Runtime would fuse a DequantizeLinear with the product, and round the very data that was spared.
  ir::value* decoded =
      axis == 1 && meets_only_floats(weight)
          ? at.add<ops::mul>({at.add<ops::cast>({codes}, attr<"to"> = element_type::float32), steps})
          : at.add<ops::dequantize_linear>(
                {codes, steps, at.constant(rounded.zero_points, weight.name() + "_zero_points")},
                attr<"axis"> = to_int(axis));
  decoded->name = weight.name();
  weight.replace_with(*decoded);
}

/// Skips the clamps in front of a quantizer that saturation makes needless. A grid with codes under 0 does
/// not replace a Relu.
inline ir::value* before_needless_clamps(ir::value* v, const grid& g) {
  const std::optional<range> bounds = bounds_of(v->producer());
  const bool needless = bounds && g.code_of(bounds->low) == g.lowest && g.code_of(bounds->high) == g.highest;
  return needless && v->uses().size() == 1 ? before_needless_clamps(v->producer()->input(0), g) : v;
}

inline void realize_activation(const quantizer& activation) {
  const grid g = activation.grids()[0];
  ir::builder at{activation.hint()};
  ir::value* floats = before_needless_clamps(&activation.source(), g);
  // QuantizeLinear saturates only at the ends of its type.
  if (g.highest - g.lowest + 1 < activation_format{activation.type()}.levels()) {
    floats = at.add<ops::clip>(
        {floats, at.constant(tensor::scalar(g.limits().low)), at.constant(tensor::scalar(g.limits().high))});
  }
  ir::value* scale = at.constant(tensor::scalar(g.scale), activation.name() + "_scale");
  ir::value* zero_point = at.constant(tensor::scalar(g.zero_point).converted(activation.type()),
                                      activation.name() + "_zero_point");
  ir::value* codes = at.add<ops::quantize_linear>({floats, scale, zero_point});
  codes->name = activation.name() + "_codes";
  ir::value* decoded = at.add<ops::dequantize_linear>({codes, scale, zero_point});
  decoded->name = activation.name() + "_rounded";
  activation.replace_with(*decoded);
}

/// Whether ONNX Runtime may leave these int8 codes signed. It makes unsigned those that have one reader.
inline bool may_stay_signed(const ir::value& v) {
  const ir::node* maker = v.producer();
  if (const std::optional<quantizer> rounded = quantizer::of(&v)) {
    const bool was_moved = is_among<movers>(rounded->source().producer());
    return rounded->type() == element_type::int8 &&
           (v.uses().size() > 1 || (was_moved && may_stay_signed(rounded->source())));
  }
  return is_among<movers>(maker) && may_stay_signed(*maker->input(0));
}

/// The operands that must not draw their layer into an integer kernel: the data of a layer that stays in
/// float, and signed codes on the right of a product, where they would be paired without a bound.
inline std::vector<ir::use> float_operands(ir::graph& main) {
  std::vector<ir::use> found;
  for (ir::node& n : main.nodes()) {
    if (!weights::detail::is_layer(n)) continue;
    if (weight_of(n) ? !quantizer::of(n.input(0)) : is_stored(*n.input(1))) {
      found.push_back({&n, 0});
    } else if (!weight_of(n) && may_stay_signed(*n.input(1))) {
      found.push_back({&n, 1});
    }
  }
  return found;
}

/// FakeQuantize knows nothing of pairs, so it gets the weight as it was rounded.
inline void clip_pairs(const quantizer& weight, thread_pool& pool) {
  const std::size_t axis = weight_axis(*weight.result().uses()[0].user);
  const std::vector<float> scales = scales_of(weight);
  const tensor codes = round_weight(weight, axis, scales, pool).codes;
  set_constant(weight.hint(), 0, scaled(codes, split_at(codes.shape(), axis), scales));
}

}  // namespace detail

/// Turns a calibrated model into standard ONNX: QuantizeLinear and DequantizeLinear around activations, int8
/// weights whose pairs are bounded, and int32 biases. It raises the opset to 13, or to 21 for 16-bit
/// activations.
inline void realize(model& m, thread_pool& pool = thread_pool::serial()) {
  ir::infer_shapes(m.graph());
  const std::vector<ir::use> float_operands = detail::float_operands(m.graph());
  std::vector<quantizer> activations;
  int opset = 0;
  for (const quantizer& q : quantizer::all_in(m.graph())) {
    opset = std::max(opset, bit_width(q.type()) > 8 ? 21 : 13);
    q.is_weight() ? detail::realize_weight(q, pool) : activations.push_back(q);
  }
  for (const quantizer& q : activations) detail::realize_activation(q);
  for (const ir::use& use : float_operands) weights::detail::keep_in_float(*use.user, use.index);
  raise_opset(m, opset);
}

/// Instead of `realize`: keeps the FakeQuantize nodes, and drops the markers, which no file can hold.
inline void drop_markers(model& m, thread_pool& pool = thread_pool::serial()) {
  for (const quantizer& q : quantizer::all_in(m.graph())) {
    if (q.is_weight() && q.is_calibrated() && detail::needs_bounded_pairs(q)) detail::clip_pairs(q, pool);
  }
  std::list<ir::node>& nodes = m.graph().nodes();
  for (auto next = nodes.begin(); next != nodes.end();) {
    ir::node& n = *next++;
    if (!n.is<ops::cast_hint>() && !n.is<ops::barrier>()) continue;
    n.output().replace_uses_with(*n.input(0));
    m.graph().erase(n);
  }
}

}  // namespace graft::quant
