#pragma once

#include <graft/measure/sqnr.hpp>
#include <graft/quant/detail/probes.hpp>
#include <graft/quant/detail/realization.hpp>
#include <graft/quant/sample_set.hpp>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace graft::quant::detail {

/// What rounding one product's operands does to its result, with everything before it in float.
struct layer_error {
  double signal = 0;
  double noise = 0;
  std::size_t runs = 0;
  /// For each output channel of a layer with a weight: the sum over the runs of the mean of exact - rounded.
  std::vector<double> shifts = {};
  double squared_shifts = 0;  ///< Of those same means, over runs and channels.

  [[nodiscard]] double sqnr() const { return graft::detail::signal_and_noise{signal, noise}.decibels(); }
};

/// For each layer, by the name of its result: what to add to each output channel.
using bias_shifts = std::map<std::string, std::vector<float>, std::less<>>;

struct twin_probe {
  std::size_t exact;
  std::size_t rounded;
  channel_layout layout;
  std::vector<float> correction;
  layer_error* into;

  void observe(const named_tensors& outputs) const {
    const tensor& reference = outputs[exact].value;
    if (reference.size() == 0) return;
    const elements<float> a = reference.values<float>();
    const elements<float> b = outputs[rounded].value.values<float>();
    const axis_split split = layout.split(reference);
    std::vector<double> sums(split.extent);
    double signal = 0;
    double noise = 0;
    for (std::size_t i = 0; i < a.size();) {
      for (std::size_t c = 0; c < split.extent; ++c) {
        double sum = 0;
        for (const std::size_t end = i + split.inner; i < end; ++i) {
          const double difference = a[i] - b[i] - correction[c];
          signal += double{a[i]} * a[i];
          noise += difference * difference;
          sum += difference;
        }
        sums[c] += sum;
      }
    }
    if (!is_finite(signal + noise)) return;
    into->signal += signal;
    into->noise += noise;
    ++into->runs;
    for (std::size_t c = 0; c < into->shifts.size(); ++c) {
      const double mean = sums[c] / static_cast<double>(split.outer * split.inner);
      into->shifts[c] += mean;
      into->squared_shifts += mean * mean;
    }
  }
};

/// Gives the readers of a product a twin that reads the unrounded operands.
inline ir::value& add_float_twin(ir::node& product) {
  std::vector<ir::value*> operands{product.inputs().begin(), product.inputs().end()};
  for (ir::value*& operand : operands) {
    if (const std::optional<quantizer> rounded = quantizer::of(operand)) operand = &rounded->source();
  }
  return interpose(product.output(), [&] {
    return &ir::builder{product}.add_node(product.op(), 1, operands, product.attributes).output();
  });
}

/// Measures every product of a calibrated model that reads a rounded operand, by the name of its result, all
/// in one pass over the samples.
inline std::map<std::string, layer_error, std::less<>> layer_errors(const model& simulated,
                                                                    const sample_set& samples, bool dynamic,
                                                                    const bias_shifts& corrections) {
  model twins = inferred_copy(simulated);
  std::map<std::string, layer_error, std::less<>> found;
  std::vector<twin_probe> probes;
  for (ir::node& n : twins.graph().nodes()) {
    if (!is_among<products>(&n) || !quantizer::of(n.input(1))) continue;
    layer_error& into = found[n.output().name];
    channel_layout layout{!n.is<ops::conv>()};
    if (const std::optional<quantizer> weight = weight_of(n)) {
      layout.count = to_size(weight->source().constant().shape()[weight_axis(n)]);
      into.shifts.resize(layout.count);
    }
    const auto known = quantizer::of(n.input(0)) ? corrections.find(n.output().name) : corrections.end();
    const std::size_t exact = add_probe(add_float_twin(n));
    probes.push_back({exact, add_probe(n.output()), layout,
                      known != corrections.end() ? known->second : std::vector<float>(layout.count), &into});
  }

  for (const quantizer& q : quantizer::all_in(twins.graph())) {
    ir::value& rounded = q.result();
    for (const ir::use& use : std::vector<ir::use>{rounded.uses().begin(), rounded.uses().end()}) {
      if (use.user->is_sink() || !is_among<products>(use.user) || !found.contains(use.user->output().name))
        use.user->set_input(use.index, &q.source());
    }
    if (rounded.uses().empty()) q.remove();
  }
  realize_layers(twins, dynamic, samples.pool());
  samples.run("measuring each layer", std::move(twins),
              [&](const named_tensors& /*inputs*/, const named_tensors& outputs) {
                samples.pool().for_each(probes.size(), [&](std::size_t i) { probes[i].observe(outputs); });
              });
  return found;
}

}  // namespace graft::quant::detail
