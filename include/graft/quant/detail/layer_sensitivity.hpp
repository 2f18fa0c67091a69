#pragma once

#include <graft/quant/detail/plan.hpp>
#include <graft/quant/detail/sensitivity.hpp>
#include <graft/quant/sample_set.hpp>
#include <graft/weights/detail/store.hpp>

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace graft::quant::detail {

/// What can be left in float. An id is a place in `names`.
struct float_candidates {
  std::vector<std::string> names = {};
  std::vector<promotable> activations = {};
  std::vector<promotable> weights = {};
};

/// Takes a quantizer's FakeQuantize out of the graph, and returns it as a function.
inline rounded_value detach_rounding(const quantizer& q, const config& how, thread_pool& pool) {
  ir::node& fake = *q.fake();
  const bool is_dynamic = !q.is_calibrated();
  const std::int64_t levels = fake.attribute<ops::fake_quantize, "levels">();
  const auto round = [&how, &pool, is_dynamic, levels, stored_low = fake.input(1)->constant(),
                      stored_high = fake.input(2)->constant()](const tensor& x) {
    range own;
    if (is_dynamic) {
      const elements<float> values = x.values<float>();
      const auto [least, greatest] = std::minmax_element(values.begin(), values.end());
      if (is_finite(*least) && is_finite(*greatest)) own = how.activations.fit({*least, *greatest}).limits();
    }
    const tensor low = is_dynamic ? tensor::scalar(own.low) : stored_low;
    const tensor high = is_dynamic ? tensor::scalar(own.high) : stored_high;
    return evaluate<ops::fake_quantize>(pool, {x, low, high, low, high}, attr<"levels"> = levels);
  };
  fake.output().replace_uses_with(q.hint().output());
  ir::erase_with_operands({&fake}, [](const ir::node&) {});
  return {&q.hint().output(), round, q.is_weight()};
}

/// The noise of each tensor that a plan with integer layers rounds. `stored` is from emitting that plan.
inline float_candidates measure_layers(const plan& decided, std::span<const weights::tensor_report> stored,
                                       const config& how, const sample_set& samples) {
  model m = decided.without_floats();
  float_candidates found;
  std::vector<rounded_value> sites;
  for (const quantizer& q : quantizer::all_in(m.graph())) {
    found.names.push_back(q.name());
    sites.push_back(detach_rounding(q, how, samples.pool()));
  }
  std::map<std::string_view, const ir::value*> constants;
  for (const weights::stored_tensor& each : weights::survey(m.graph(), {}))
    constants.emplace(each.value->name, each.value);
  for (const weights::tensor_report& t : stored) {
    if (t.what != weights::outcome::quantized || !constants.contains(t.name)) continue;
    found.names.push_back(t.name);
    sites.push_back(
        {constants.at(t.name), [&](const tensor& weight) {
           return weights::detail::decoded(
               weights::encode(weight, t.axis, {t.bits.value(), how.weights.scales}, samples.pool()).value(),
               weight.type());
         }});
  }
  std::vector<named_tensors> probes;  // With any carried state filled in.
  samples.run("reading samples", m,
              [&](const named_tensors& inputs, const named_tensors&) { probes.push_back(inputs); });
  const std::vector<std::optional<double>> noise =
      output_noise(m, sites, probes, samples.options(), gradients::estimated);
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const auto elements = static_cast<double>(before_moves(*sites[i].value).constant().size());
    (sites[i].is_weight ? found.weights : found.activations)
        .push_back({i, noise[i].value_or(0), sites[i].is_weight ? elements : 1});
  }
  return found;
}

}  // namespace graft::quant::detail
