#pragma once

#include <graft/quant/detail/layer_errors.hpp>

#include <map>
#include <string>
#include <vector>

// Empirical bias correction, after Nagel et al., "Data-Free Quantization Through Weight Equalization and Bias
// Correction" (2019).
namespace graft::quant::detail {

/// The mean error of each channel, for the layers where it stands out from its scatter between the runs.
inline bias_shifts significant_shifts(const std::map<std::string, layer_error, std::less<>>& errors) {
  bias_shifts shifts;
  for (const auto& [layer, measured] : errors) {
    if (measured.runs == 0) continue;
    const auto runs = static_cast<double>(measured.runs);
    std::vector<float> means;
    double energy = 0;
    for (const double sum : measured.shifts) {
      means.push_back(static_cast<float>(sum / runs));
      energy += sum / runs * sum / runs;
    }
    const double uncertainty = (measured.squared_shifts / runs - energy) / std::max(runs - 1, 1.0);
    if (energy > 0 && energy > 2 * uncertainty) shifts.emplace(layer, std::move(means));
  }
  return shifts;
}

/// A layer's own bias, or else that of the Add that follows a MatMul.
inline std::optional<ir::use> bias_of(ir::node& layer, std::size_t channels) {
  if (!layer.is<ops::matmul>()) return ir::use{&layer, 2};
  ir::node* reader = sole_reader(layer.output());
  if (reader == nullptr || !reader->is<ops::add>()) return std::nullopt;
  const std::size_t index = 1 - layer.output().uses()[0].index;
  const bool is_bias = reader->input(index)->constant().shape() == extents{to_int(channels)};
  return is_bias ? std::optional{ir::use{reader, index}} : std::nullopt;
}

/// Adds the shifts to the biases of the layers that still round both operands. A missing bias is made.
inline void shift_biases(model& simulated, const bias_shifts& shifts) {
  for (ir::node& n : simulated.graph().nodes()) {
    const auto found =
        weight_of(n) && quantizer::of(n.input(0)) ? shifts.find(n.output().name) : shifts.end();
    if (found == shifts.end()) continue;
    std::vector<float> bias = found->second;
    const std::optional<ir::use> place = bias_of(n, bias.size());
    if (!place) {
      ir::builder after = builder_after(n);
      interpose(n.output(), [&] {
        return after.add<ops::add>({&n.output(), after.constant(tensor::list(bias))});
      });
      continue;
    }
    if (const ir::value* old = place->user->input(place->index)) {
      const elements<float> before = old->constant().values<float>();
      for (std::size_t c = 0; c < bias.size(); ++c) bias[c] += before[c];
    }
    set_constant(*place->user, place->index, tensor::list(bias));
  }
}

}  // namespace graft::quant::detail
