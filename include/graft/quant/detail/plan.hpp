#pragma once

#include <graft/quant/detail/bias_correction.hpp>
#include <graft/quant/detail/integer_nodes.hpp>
#include <graft/quant/detail/promotion.hpp>
#include <graft/weights/encode.hpp>

#include <map>
#include <string>
#include <utility>

namespace graft::quant::detail {

/// Codes that were fitted to samples, by the floats that they stand for. Copies of a model share those.
class fitted_codes {
 public:
  void add(const tensor& floats, weights::encoded_weight codes) {
    known_[floats.bytes().data()] = {floats, std::move(codes)};
  }

  [[nodiscard]] std::size_t size() const { return known_.size(); }
  [[nodiscard]] const weights::encoded_weight* find(const tensor& floats) const {
    const auto found = known_.find(floats.bytes().data());
    return found != known_.end() && found->second.first.shape() == floats.shape() ? &found->second.second
                                                                                  : nullptr;
  }

 private:
  std::map<const std::byte*, std::pair<tensor, weights::encoded_weight>> known_;
};

/// Everything that was decided, from which a quantized model can be emitted as often as needed.
struct plan {
  model calibrated;  ///< With quantizers on the operands of integer layers, if the mode has any.
  float_tensors floats = {};
  bias_shifts corrections = {};
  fitted_codes fitted = {};
  site_ids widened = {};  ///< The numbers of the weights whose blocks get 8 bits.
  /// In the dynamic mode: keeps ONNX Runtime from rounding, in blocks, the data that is left in float.
  bool bars_fusion = false;

  /// Also without the activations that no integer kernel would then read or write.
  [[nodiscard]] plan tidied() const {
    plan fewer = *this;
    if (quantizer::all_in(fewer.calibrated.graph()).empty()) return fewer;
    ir::infer_shapes(fewer.calibrated.graph());
    fewer.floats = with_idle_activations(fewer.calibrated.graph(), floats);
    return fewer;
  }

  [[nodiscard]] model without_quantizers() const {
    model m = inferred_copy(calibrated);
    for (const quantizer& q : quantizer::all_in(m.graph())) q.remove();
    return m;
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
