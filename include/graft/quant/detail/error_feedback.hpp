#pragma once

#include <graft/quant/detail/plan.hpp>
#include <graft/quant/detail/realization.hpp>
#include <graft/quant/detail/weight_statistics.hpp>
#include <graft/quant/quantize_options.hpp>
#include <graft/weights/detail/channel_feedback.hpp>
#include <graft/weights/standard_rules.hpp>

#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// At 8 bits, error feedback gains a transformer about 1 dB, and a convolutional network next to nothing.
inline bool is_mostly_matrices(ir::graph& main) {
  std::size_t in_matrices = 0;
  std::size_t in_filters = 0;
  for (const ir::value* v : weights::detail::large_floats(main))
    (v->constant().rank() == 2 ? in_matrices : in_filters) += v->constant().size();
  return in_matrices > 3 * in_filters;
}

/// GPTQ for the weights of a plan that have a scale for each channel, in integer layers or not.
inline fitted_codes round_with_feedback(const plan& decided, const quantize_options& options,
                                        const data_set::folds& parts) {
  thread_pool& pool = parts.fitting.pool();
  struct layer_grid {
    weights::encoded_weight scales;
    bool bounds_pairs;
  };
  model m = decided.without_floats();
  std::map<const ir::value*, layer_grid> layers;
  const std::vector<quantizer> all = quantizer::all_in(m.graph());
  for (const quantizer& q : all) {
    if (!q.is_weight()) continue;
    const std::size_t axis = weight_axis(*q.result().uses()[0].user);
    layers.emplace(&q.source(),
                   layer_grid{{{}, tensor::list(scales_of(q)), 0, q.bits(), axis}, needs_bounded_pairs(q)});
  }
  for (const quantizer& q : all) q.remove();

  std::vector<weights::stored_tensor> stored = weights::survey(m.graph(), weights::standard_rules);
  std::erase_if(stored, [](const weights::stored_tensor& each) {
    return each.contents().size() < weights::least_elements ||
           std::ranges::none_of(each.readings,
                                [](const weights::reading& use) { return is_among<products>(use.reader); });
  });
  std::vector<weights::detail::hessian> hessians =
      gather_hessians(m, stored, parts, gradients::skipped, false).hessians;

  fitted_codes fitted;
  for (const progress_stage stage{"rounding weights"}; !stored.empty();
       stored.pop_back(), hessians.pop_back()) {
    const ir::value& weight = *stored.back().value;
    const tensor& floats = stored.back().contents();
    if (!hessians.back().factor) continue;
    allow_cancelling();
    const auto layer = layers.find(&weight);
    const weights::encoding how{bits_asked_for(weight, options.bits_for).value_or(options.encoding.bits),
                                options.encoding.scales};
    std::optional<weights::encoded_weight> nearest =
        layer != layers.end() ? layer->second.scales
                              : weights::encode(floats, stored.back().leading().axis, how, pool);
    if (!nearest) continue;
    if (layer == layers.end() && !how.scales)
      weights::detail::refine_scales(*nearest, floats, hessians.back(), pool);
    fitted.add(floats,
               weights::detail::with_feedback(*nearest, floats, hessians.back(),
                                              layer != layers.end() && layer->second.bounds_pairs, pool));
  }
  return fitted;
}

}  // namespace graft::quant::detail
