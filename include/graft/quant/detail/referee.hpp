#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/measure/comparison.hpp>
#include <graft/measure/detail/comparison_builder.hpp>
#include <graft/measure/detail/quantities.hpp>
#include <graft/quant/sample_set.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// Runs the float model once on a bounded set of samples, and then holds candidates against its answers.
class referee {
 public:
  referee(const model& original, sample_set samples)
      : samples_{std::move(samples)}, quantities_{graft::detail::quantity_outputs(original)} {
    samples_.run("running the original", original,
                 [&](const named_tensors& /*inputs*/, const named_tensors& outputs) {
                   for (named_tensor& kept : answers_.emplace_back(outputs)) kept.value = spilled(kept.value);
                 });
  }

  [[nodiscard]] const sample_set& samples() const { return samples_; }

  [[nodiscard]] comparison compare(model candidate) const {
    graft::detail::comparison_builder builder{quantities_};
    samples_.run("trying a candidate", std::move(candidate),
                 [&](const named_tensors& inputs, const named_tensors& outputs) {
                   builder.add(inputs, answers_.at(builder.runs()), outputs);
                 });
    comparison result;
    builder.write_to(result);
    return result;
  }

  /// One figure to rank candidates by: the SQNR of the worst float output. If there is none, the share of
  /// elements that differ stands for the noise.
  [[nodiscard]] double score(model candidate) const {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const comparison found = compare(std::move(candidate));
    const std::optional<double> of_floats = found.worst_sqnr();
    double worst = of_floats.value_or(infinity);
    for (const output_error& output : found.outputs) {
      if (output.new_non_finite > 0 || output.reshaped_runs > 0) return -infinity;
      if (!of_floats && output.equal < output.elements)
        worst = std::min(worst, -10 * std::log10(1 - output.equal_fraction()));
    }
    return worst;
  }

 private:
  static tensor spilled(const tensor& t) {
    if (t.bytes().size() < os::spill_threshold) return t;
    return graft::detail::copy_tensor(t.type(), t.shape(), t.bytes(), os::allocate_spilled);
  }

  sample_set samples_;
  std::vector<bool> quantities_;
  std::vector<named_tensors> answers_;
};

}  // namespace graft::quant::detail
