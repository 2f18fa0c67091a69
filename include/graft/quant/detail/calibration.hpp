#pragma once

#include <graft/quant/calibrate.hpp>
#include <graft/quant/detail/layers.hpp>
#include <graft/weights/detail/pairs.hpp>
#include <graft/weights/encode.hpp>

#include <algorithm>
#include <optional>
#include <vector>

namespace graft::quant {
namespace detail {

/// Nothing if an element is NaN or infinite. Codes of under 8 bits keep the bound on pairs anyway.
inline std::optional<std::vector<float>> choose_scales(const quantizer& weight, std::size_t axis,
                                                       const weights::encoding& how, thread_pool& pool) {
  const tensor& floats = weight.source().constant();
  if (how.bits == 8 && needs_bounded_pairs(weight))
    return weights::detail::pair_scales(floats, axis, how.scales.value_or(weights::scale_choice::least_error),
                                        pool);
  const std::optional<weights::encoded_weight> encoded = weights::encode(floats, axis, how, pool);
  return encoded ? std::optional{encoded->scales.to_vector<float>()} : std::nullopt;
}

/// Sets the limits of an annotated model's weights: symmetric, and one pair for each output channel.
inline void calibrate_weights(model& m, const config& how, thread_pool& pool) {
  for (const quantizer& q : quantizer::all_in(m.graph())) {
    if (!q.is_weight()) continue;
    const ir::node& layer = *q.result().uses()[0].user;
    const tensor& weight = q.source().constant();
    const std::size_t axis = weight_axis(layer);
    const auto highest = static_cast<float>((1 << (q.bits() - 1)) - 1);
    const std::optional<std::vector<float>> scales =
        choose_scales(q, axis, {q.bits(), how.weights.scales}, pool);
    if (!scales) {
      throw error{{},
                  to_string(layer),
                  text("its weight '", q.name(),
                       "' has NaN or infinite elements. If it is meant to, exclude it by name")};
    }
    std::vector<float> low;
    std::vector<float> high;
    for (const float scale : *scales) {
      const double step = how.activations.power_of_two ? next_power_of_two(scale) : scale;
      high.push_back(highest * static_cast<float>(step));
      low.push_back(-high.back());
    }
    extents shape(weight.rank(), 1);
    shape[axis] = weight.shape()[axis];
    q.set_limits(tensor::of(shape, low), tensor::of(shape, high));
  }
}

/// Sets the limits of an annotated model's activations. What only moves codes keeps their scale.
inline void calibrate_activations(model& m, const statistics& seen, const calibrator& method,
                                  const config& how) {
  for (const quantizer& q : quantizer::all_in(m.graph())) {
    if (q.is_weight()) continue;
    require(q.fake() != nullptr, "the model has not been annotated");
    const ir::node* maker = q.source().producer();
    if (const auto moved = is_among<movers>(maker) ? quantizer::of(maker->input(0)) : std::nullopt) {
      q.set_limits(moved->fake()->input(1)->constant(), moved->fake()->input(2)->constant());
    } else {
      range chosen = method(seen.of(q.name()).values, how.activations);
      if (const std::optional<range> bounds = bounds_of(maker))
        chosen = {std::max(chosen.low, bounds->low), std::min(chosen.high, bounds->high)};
      q.set_parameters(how.activations.fit(chosen));
    }
  }
}

}  // namespace detail

template <class>
void calibrate(model& m, const statistics& seen, const calibrator& method, const config& how,
               thread_pool& pool) {
  detail::calibrate_weights(m, how, pool);
  detail::calibrate_activations(m, seen, method, how);
}

}  // namespace graft::quant
