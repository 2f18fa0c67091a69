#pragma once

#include <graft/onnx/opset.hpp>
#include <graft/quant/detail/plain_forms.hpp>
#include <graft/quant/realize.hpp>
#include <graft/simd/rounding.hpp>
#include <graft/weights/detail/float_layers.hpp>
#include <graft/weights/detail/layer_emitter.hpp>
#include <graft/weights/detail/pairs.hpp>

#include <algorithm>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace graft::quant {
namespace detail {

using weights::detail::integer_bias;
using weights::detail::layer_weight;

/// By name.
using layer_weights = std::map<std::string, layer_weight, std::less<>>;

inline std::vector<float> scales_of(const quantizer& weight) {
  std::vector<float> scales;
  for (const qparams& channel : weight.parameters()) scales.push_back(channel.scale);
  return scales;
}

/// The SQNR leaves out the few pairs that are clipped.
inline weights::encoded_weight round_weight(const quantizer& weight, const std::vector<float>& scales,
                                            thread_pool& pool) {
  const tensor& floats = weight.source().constant();
  const std::size_t axis = weight_axis(*weight.result().uses()[0].user);
  const qparams first = weight.parameters()[0];
  const tensor_buffer codes{element_type::int8, floats.shape(), os::allocate_spilled};
  const std::vector<simd::channel_error> errors =
      simd::round_to_codes(floats.bytes(), split_at(floats.shape(), axis),
                           {scales, {first.lowest, first.highest}}, codes.values<std::int8_t>(), pool);
  if (needs_bounded_pairs(weight))
    weights::detail::bound_pairs(floats, axis, scales, codes.values<std::int8_t>());

  return {codes.share(), tensor::list(scales), weights::detail::sqnr_of(errors), weight.bits(), axis};
}

inline std::optional<integer_bias> integer_bias_of(ir::node& layer, std::size_t channels) {
  const std::optional<quantizer> data = quantizer::of(layer.input(0));
  if (!data || bit_width(data->type()) > 8 || layer.input(2) == nullptr) return std::nullopt;
  std::vector<float> bias = layer.input(2)->constant().to_vector<float>();
  if (bias.size() != channels || !std::ranges::all_of(bias, [](float b) { return is_finite(b); }))
    return std::nullopt;
  return integer_bias{&layer, data->parameters()[0].scale, std::move(bias)};
}

inline bool meets_only_floats(const quantizer& weight) {
  const std::span<const ir::use> uses = weight.result().uses();
  return std::none_of(uses.begin(), uses.end(),
                      [](const ir::use& use) { return quantizer::of(use.user->input(0)).has_value(); });
}

inline layer_weight realize_weight(const quantizer& weight, bool may_fuse, thread_pool& pool) {
  std::vector<float> scales = scales_of(weight);
  std::vector<integer_bias> biases;
  for (const ir::use& use : weight.result().uses()) {
    if (auto found = integer_bias_of(*use.user, scales.size())) biases.push_back(*std::move(found));
  }
  for (const integer_bias& bias : biases) bias.widen(scales);
  for (const integer_bias& bias : biases) bias.emit(scales);

  const ir::builder at{weight.hint()};
  layer_weight stored{at, weight.name(), round_weight(weight, scales, pool)};
  // ONNX Runtime fuses a DequantizeLinear with the product, and rounds the data with a scale for each block
  // of each token. That mostly suits the dynamic mode, but not data that is to stay in float.
  const bool must_not_fuse = !may_fuse && stored.encoded.axis == 1U && meets_only_floats(weight);
  ir::value* decoded = must_not_fuse ? stored.cast_and_scale(at) : stored.dequantize(at);
  decoded->name = weight.name();
  weight.replace_with(*decoded);
  return stored;
}

/// Skips the clamps in front of a quantizer that saturation makes needless. Codes for values under 0 do
/// not replace a Relu.
inline ir::value* before_needless_clamps(ir::value* v, const qparams& g) {
  const std::optional<range> bounds = bounds_of(v->producer());
  const bool needless = bounds && g.code_of(bounds->low) == g.lowest && g.code_of(bounds->high) == g.highest;
  return needless && v->uses().size() == 1 ? before_needless_clamps(v->producer()->input(0), g) : v;
}

inline void realize_activation(const quantizer& activation) {
  const qparams g = activation.parameters()[0];
  ir::builder at{activation.hint()};
  ir::value* floats = before_needless_clamps(&activation.source(), g);
  // QuantizeLinear saturates only at the ends of its type.
  if (g.highest - g.lowest + 1 < activation_format{activation.type()}.levels()) {
    floats = at.add<ops::clip>(
        {floats, at.constant(tensor::scalar(g.limits().low)), at.constant(tensor::scalar(g.limits().high))});
  }
  const tensor zero_point = tensor::scalar(g.zero_point).converted(activation.type());
  activation.replace_with(weights::detail::emit_qdq(at, *floats, g.scale, zero_point, activation.name()));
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

/// Replaces the products that round both operands, and leaves all other activations in float.
inline layer_weights realize_dynamic_products(model& m, thread_pool& pool) {
  std::vector<ir::node*> layers;
  for (ir::node& n : m.graph().nodes()) {
    if (!n.is<ops::conv>() && weight_of(n) && quantizer::of(n.input(0))) layers.push_back(&n);
  }
  layer_weights stored;
  std::map<std::string, ir::value*> zero_points;
  std::map<std::string, ir::node*> activations;
  for (ir::node* layer : layers) {
    const quantizer data = quantizer::of(layer->input(0)).value();
    const quantizer weight = weight_of(*layer).value();
    ir::builder at{*layer};
    ir::node*& x = activations[data.name()];
    if (x == nullptr) x = &at.add_node<ops::dynamic_quantize_linear>(3, {&data.source()});
    ir::value*& zeros = zero_points[weight.name()];
    if (zeros == nullptr) {
      const weights::encoded_weight rounded = round_weight(weight, scales_of(weight), pool);
      const weights::encoded_weight columns =
          rounded.axis == 0U ? weights::detail::transposed(rounded) : rounded;
      zeros = stored.try_emplace(weight.name(), at, weight.name(), columns).first->second.zero_points(at);
    }
    weights::detail::emit_dynamic_product(*layer, *x, stored.at(weight.name()), zeros);
    ir::erase_with_operands({layer}, [](const ir::node&) {});
  }
  for (const quantizer& q : quantizer::all_in(m.graph())) {
    if (!q.is_weight()) q.remove();
  }
  return stored;
}

inline layer_weights realize_layers(model& m, bool dynamic, thread_pool& pool, bool bars_fusion = false) {
  ir::infer_shapes(m.graph());
  layer_weights stored = dynamic ? realize_dynamic_products(m, pool) : layer_weights{};
  int opset = stored.empty() ? 0 : 11;
  const std::vector<ir::use> unfused = float_operands(m.graph());
  std::vector<quantizer> activations;
  for (const quantizer& q : quantizer::all_in(m.graph())) {
    opset = std::max(opset, bit_width(q.type()) > 8 ? 21 : 13);
    if (q.is_weight()) {
      const layer_weight realized = realize_weight(q, dynamic && !bars_fusion, pool);
      stored.emplace(realized.name, realized);
    } else {
      activations.push_back(q);
    }
  }
  for (const quantizer& q : activations) realize_activation(q);
  for (const ir::use& use : unfused) weights::detail::keep_in_float(*use.user, use.index);
  raise_opset(m, opset);
  return stored;
}

/// FakeQuantize knows nothing of pairs, so it gets the weight as it was rounded.
inline void clip_pairs(const quantizer& weight, thread_pool& pool) {
  const std::vector<float> scales = scales_of(weight);
  const weights::encoded_weight rounded = round_weight(weight, scales, pool);
  const tensor& codes = rounded.codes;
  set_constant(weight.hint(), 0, scaled(codes, split_at(codes.shape(), rounded.axis.value()), scales));
}

}  // namespace detail

template <class>
void realize(model& m, thread_pool& pool) {
  detail::realize_layers(m, false, pool);
}

template <class>
void realize_dynamic(model& m, thread_pool& pool) {
  detail::realize_layers(m, true, pool);
}

template <class>
void drop_markers(model& m, thread_pool& pool) {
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
