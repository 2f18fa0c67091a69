#pragma once

#include <graft/quant/detail/bias_correction.hpp>
#include <graft/quant/detail/integer_nodes.hpp>
#include <graft/quant/detail/promotion.hpp>

#include <string>

namespace graft::quant::detail {

/// Everything that was decided, from which a quantized model can be emitted as often as needed.
struct plan {
  model calibrated;  ///< With quantizers on the operands of integer layers, if the mode has any.
  float_tensors floats = {};
  bias_shifts corrections = {};
  site_ids widened = {};  ///< The numbers of the weights whose blocks get 8 bits.

  /// Also without the activations that no integer kernel would then read or write.
  [[nodiscard]] plan tidied() const {
    plan fewer = *this;
    ir::infer_shapes(fewer.calibrated.graph());
    fewer.floats = with_idle_activations(fewer.calibrated.graph(), floats);
    return fewer;
  }

  [[nodiscard]] model without_floats() const {
    model m = inferred_copy(calibrated);
    for (const quantizer& q : quantizer::all_in(m.graph())) {
      if (floats.contains(q.name())) q.remove();
    }
    return m;
  }
};

}  // namespace graft::quant::detail
